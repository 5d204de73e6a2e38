import { UserError } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { interfacesOf } from "./a2a.js";
import { createFetch, explained } from "./fetch.js";
import { objectIn, textIn } from "./imported.js";

export interface FoundCard {
  card: Json;
  url: string;
}

/** The second is from before A2A 0.3. */
const CARD_PATHS = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
const ABSENT = [404, 405, 410];

/**
 * A URL that ends in `.json` is the card's own. For any other, the card is sought under the URL, at it, and then at its
 * origin, whose card counts only if it describes an agent at that URL.
 */
export function findAgentCard(given: string, headers: Record<string, string>): Promise<FoundCard> {
  return explained(given, async () => {
    const fetch = await createFetch(given, headers);
    const { origin, pathname, search } = new URL(given);
    const path = withoutSlash(pathname);
    const refusals: number[] = [];

    async function firstCard(urls: string[]): Promise<FoundCard | undefined> {
      for (const url of urls) {
        const response = await fetch(url, { headers: { accept: "application/json", "a2a-version": "1.0" } });
        if (!response.ok) {
          if (!ABSENT.includes(response.status)) refusals.push(response.status);
          await response.body?.cancel();
          continue;
        }
        // An agent's own URL may answer a GET with a page, or with a stream that never ends.
        if (response.headers.get("content-type")?.startsWith("text/event-stream")) await response.body?.cancel();
        const card = (await response.json().catch(() => null)) as Json;
        if (interfacesOf(objectIn(card)).length > 0) return { card, url };
      }
      return undefined;
    }

    const isFile = path.endsWith(".json");
    const under = (base: string): string[] => CARD_PATHS.map((cardPath) => origin + base + cardPath + search);
    const own = isFile ? [given] : [...under(path), given];
    const found = await firstCard(own);
    if (found) return found;
    const root = isFile || path === "" ? undefined : await firstCard(under(""));
    if (root && isServedUnder(root, path)) return root;

    const [status] = refusals;
    if (status === 401 || status === 403) throw new UserError(`it answered ${status}; send a credential with --header`);
    const causes = [`there is no agent card at ${own.map((url) => new URL(url).pathname).join(" or ")}`];
    if (status) causes.push(`it answered ${status}`);
    if (root) {
      const name = textIn(objectIn(root.card).name) ?? "another agent";
      causes.push(`the card at the root is of ${name}, served elsewhere; to import that one, give ${origin}`);
    }
    throw new UserError(causes.join("; "));
  });
}

/**
 * Only the paths are compared, because a card often names a public host while the server is reached by another name.
 */
function isServedUnder({ card, url: cardUrl }: FoundCard, path: string): boolean {
  return interfacesOf(objectIn(card), cardUrl).some(
    ({ url }) => URL.canParse(url) && `${withoutSlash(new URL(url).pathname)}/`.startsWith(`${path}/`),
  );
}

function withoutSlash(path: string): string {
  return path.replace(/\/$/, "");
}
