import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import type { JsonObject } from "../../base/json.js";
import type { ListMethod } from "../../declarations/mcp-features.js";
import type { McpExchange } from "./exchange.js";
import { SOURCES_AT_ONCE } from "./merged-lists.js";
import { listSource } from "./source-calls.js";
import { type Located, promptLocator, promptPrefix, qualify, readQualified, sourcesOf } from "./sources.js";

// A client may also name a thing as its server does, for instance after reading it in a text. With several sources it
// then goes to the one that lists it.

const MOST_PAGES = 5;

type Lister = (source: string, method: ListMethod) => Promise<JsonObject[]>;

/** Gives a function that finds the source of a URI or a template. It reads each list once at most. */
export function resourceLocator(exchange: McpExchange): (uri: string) => Promise<Located> {
  const list = createLister(exchange);
  return async (uri) => {
    async function has(source: string): Promise<boolean> {
      const [resources, templates] = await Promise.all([
        list(source, "resources/list"),
        list(source, "resources/templates/list"),
      ]);
      // Only a template's fixed start is compared: a server's text is never run as a pattern.
      const starts = templates.map(({ uriTemplate }) => String(uriTemplate).split("{")[0] as string);
      return resources.some((one) => one.uri === uri) || starts.some((start) => start !== "" && uri.startsWith(start));
    }
    const qualified = readQualified(exchange, uri);
    if (qualified) return qualified;
    const sources = await narrow(sourcesOf(exchange, "resources"), has);
    return soleOf(sources, "resource", uri, (source) => qualify(source, uri));
  };
}

export async function locatePrompt(exchange: McpExchange, name: string): Promise<Located> {
  const prefixed = promptLocator(exchange)(name);
  if (prefixed) return prefixed;
  const list = createLister(exchange);
  const has = async (source: string) => (await list(source, "prompts/list")).some((one) => one.name === name);
  const sources = await narrow(sourcesOf(exchange, "prompts"), has);
  return soleOf(sources, "prompt", name, (source) => promptPrefix(source) + name);
}

async function narrow(sources: string[], has: (source: string) => Promise<boolean>): Promise<string[]> {
  if (sources.length < 2) return sources;
  const found: string[] = [];
  for (let at = 0; at < sources.length; at += SOURCES_AT_ONCE) {
    const some = sources.slice(at, at + SOURCES_AT_ONCE);
    const answers = await Promise.all(some.map(has));
    found.push(...some.filter((_, index) => answers[index]));
  }
  return found;
}

function soleOf(sources: string[], kind: string, own: string, spell: (source: string) => string): Located {
  const [source, another] = sources;
  if (source !== undefined && another === undefined) return { source, own };
  const message =
    source === undefined
      ? `No server that this agent may read lists the ${kind} ${own.slice(0, 500)}.`
      : `Several servers have that ${kind}. Ask for one of: ${sources.slice(0, 5).map(spell).join(", ").slice(0, 2000)}`;
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, message, kind === "resource" ? { uri: own } : undefined);
}

/** A source that fails lists nothing. */
function createLister(exchange: McpExchange): Lister {
  const lists = new Map<string, Promise<JsonObject[]>>();
  async function read(source: string, method: ListMethod): Promise<JsonObject[]> {
    const pages: JsonObject[][] = [];
    let cursor: string | undefined;
    do {
      const page = await listSource(exchange, source, method, cursor);
      pages.push(page.items);
      cursor = page.nextCursor;
    } while (cursor !== undefined && pages.length < MOST_PAGES);
    return pages.flat();
  }
  return (source, method) => {
    const list = lists.get(`${method} ${source}`) ?? read(source, method).catch(() => []);
    lists.set(`${method} ${source}`, list);
    return list;
  };
}
