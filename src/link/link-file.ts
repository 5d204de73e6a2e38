import { z } from "zod";
import { type CredentialSettings, createCredentials, credentialSettings } from "../adapters/credentials.js";
import { messageOf, UserError } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../base/json.js";
import { count, form, map, name, number, read, within } from "../declarations/forms/fields.js";
import { loadFiles } from "../declarations/load.js";
import { nearNames } from "../declarations/names.js";
import type { Report } from "../declarations/path.js";
import type { Declaration, Endpoint, SourceFile } from "../declarations/types.js";
import { type McpServerEntry, readMcpServers } from "./client-files/mcp-entries.js";
import { type Input, inputForm, scopeOf } from "./client-files/variables.js";

/** Link serves one agent in one tenant, so a credential in its file is bound by its URL prefixes alone. */
export const CREDENTIAL_OWNER = { tenant: "default", agent: "link" };

const outboxSettings = form({
  max_dispatches: count(1).default(100_000),
  max_bytes: count(1).default(1024 ** 3),
  receipts_days: number(0.001, 36_500).default(7),
});

const subscription = form({
  capability: name,
  url: z.url({ protocol: /^https?$/, error: "must be a URL such as http://127.0.0.1:9200/events" }),
});

const serverMap = map(z.custom<Json>()).nullish();
const vsCodeSections = { servers: serverMap, inputs: z.array(inputForm, "must be a list").nullish() };

const sections = z.object({
  mcpServers: serverMap,
  ...vsCodeSections,
  // Where VS Code's settings.json has them.
  mcp: z.object(vsCodeSections, "must be a map with servers").nullish(),
  credentials: z.preprocess(withOwner, credentialSettings).nullish(),
  subscriptions: z.array(subscription, "must be a list, each item starting with -").nullish(),
  outbox: outboxSettings.nullish(),
});
const SECTIONS = Object.keys(sections.shape);
const CLIENT_SECTIONS = ["mcpServers", "servers", "inputs", "mcp"];
/** In a capability, `input` is probably a mistake for `input_schema`, not for `inputs`. */
const SUGGESTED_SECTIONS = SECTIONS.filter((key) => key !== "inputs");

export type OutboxSettings = z.output<typeof outboxSettings>;
export type Subscription = z.output<typeof subscription>;

/** A declaration, and where Link sends its calls. */
export interface LocalOffer {
  declaration: Omit<Declaration, "origin">;
  endpoint: Endpoint;
}

export interface LinkFile {
  offers: LocalOffer[];
  mcpServers: McpServerEntry[];
  credentials: CredentialSettings;
  subscriptions: Subscription[];
  outbox: OutboxSettings;
  /** What was left out, and why. */
  warnings: string[];
  /** The `${input:…}` for lack of which a server was left out. */
  missingInputs: Input[];
}

/** Reads and checks Link's file whole. Throws a Refusal or a UserError that names the line. */
export function loadLinkFile(source: SourceFile, forward: string | undefined): LinkFile {
  const file: LinkFile = {
    offers: [],
    mcpServers: [],
    credentials: {},
    subscriptions: [],
    outbox: outboxSettings.parse({}),
    warnings: [],
    missingInputs: [],
  };
  const servers: JsonObject = {};
  const inputs: Input[] = [];

  function takeSections(document: JsonObject, report: Report): JsonObject | undefined {
    const found = read(sections, document, report);
    for (const [section, all, more] of [
      ["mcpServers", servers, found?.mcpServers],
      ["servers", servers, found?.servers],
      ["mcp", servers, found?.mcp?.servers],
      ["credentials", file.credentials, found?.credentials],
    ] as const) {
      for (const key of Object.keys(more ?? {})) {
        if (Object.hasOwn(all, key)) within([section], report)([key], "is already earlier in the file; keep one");
      }
      Object.assign(all, more);
    }
    inputs.push(...(found?.inputs ?? []), ...(found?.mcp?.inputs ?? []));
    file.subscriptions.push(...(found?.subscriptions ?? []));
    file.outbox = found?.outbox ?? file.outbox;

    const rest = Object.entries(document).filter(([key]) => {
      if (SECTIONS.includes(key)) return false;
      const meant = nearest(key, SUGGESTED_SECTIONS);
      if (meant) report([key], "is not a known key", meant);
      return !meant;
    });
    const isUntouched = rest.length === Object.keys(document).length;
    if (isUntouched || rest.some(([key]) => nearest(key, ["capabilities", "description", "policy", "overlay"]))) {
      return Object.fromEntries(rest);
    }
    if (!CLIENT_SECTIONS.some((key) => key in document)) return { ...Object.fromEntries(rest), capabilities: [] };
    // A desktop client keeps its own settings in the same file.
    if (rest.length > 0) file.warnings.push(`Ignored in ${source.name}: ${rest.map(([key]) => key).join(", ")}`);
    return undefined;
  }

  const { declarations, policy, overlays } = loadFiles([source], { local: true, takeSections });
  const misplaced = policy ? "a policy" : overlays && "an overlay";
  if (misplaced)
    throw new UserError(`${source.name} holds ${misplaced}, which only \`reach apply\` loads; move it out`);
  const { entries, warnings, missingInputs } = readMcpServers(servers, scopeOf(source.name, inputs));
  Object.assign(file, { mcpServers: entries, missingInputs });
  file.warnings.push(...warnings);

  const credentials = createCredentials(file.credentials);
  const names = new Set<string>();
  for (const { origin, ...declaration } of declarations) {
    const { capability, offer } = declaration;
    const fault = (why: string): Error => new UserError(`${origin.file}:${origin.line}: ${capability.name} ${why}`);
    const endpoint = offer.endpoint ?? (forward === undefined ? undefined : { type: "agent", url: forward });
    if (!endpoint) throw fault("has no endpoint; give it one, or start Link with --forward URL");
    if (names.has(capability.name)) throw fault("is declared twice; one Link serves one version of a capability");
    names.add(capability.name);
    try {
      for (const one of [endpoint, offer.check]) {
        if (typeof one === "object" && "credential" in one && one.credential && one.url)
          credentials.check({ ...CREDENTIAL_OWNER, name: one.credential, url: one.url });
      }
    } catch (error) {
      throw fault(`cannot be served. ${messageOf(error)}`);
    }
    file.offers.push({ declaration, endpoint });
  }
  return file;
}

function nearest(key: string, known: string[]): string | undefined {
  const [near] = nearNames(key, known, 1);
  return near && near.similarity >= 0.75 ? near.name : undefined;
}

function withOwner(section: unknown): unknown {
  if (!isJsonObject(section)) return section;
  const owner = { tenant: CREDENTIAL_OWNER.tenant, agents: [CREDENTIAL_OWNER.agent] };
  const entries = Object.entries(section);
  return Object.fromEntries(entries.map(([key, one]) => [key, isJsonObject(one) ? { ...one, ...owner } : one]));
}
