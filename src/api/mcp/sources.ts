import type { ContentBlock } from "@modelcontextprotocol/server";
import { featureOf, type McpFeature } from "../../declarations/mcp-features.js";
import { type Capability, mayCall } from "../../registry/catalogue.js";
import type { McpExchange } from "./exchange.js";

// A source is the capability that stands for one server's resources or prompts. What a client is shown says which
// source it is from, so that any replica can route it back and no server is asked for another's.

type Asker = Pick<McpExchange, "parts" | "principal">;

const SCHEME = "reach://";

export function isEnabled({ record, offers }: Capability): boolean {
  return !record.disabled && [...offers.values()].some((offer) => !offer.disabled);
}

function allSources({ parts, principal }: Asker, feature: McpFeature): Capability[] {
  return parts.catalogue
    .list(principal.tenant)
    .filter((one) => featureOf(one.record.spec) === feature && isEnabled(one))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The names of those that the agent may call, in order. */
export function sourcesOf(asker: Asker, feature: McpFeature): string[] {
  return allSources(asker, feature).flatMap((one) => (mayCall(asker.principal, one) ? one.name : []));
}

export function qualify(source: string, uri: string): string {
  return `${SCHEME}${encodeURIComponent(source)}/${uri}`;
}

/** How the agent is shown a source's URIs and templates: as they are, if it has no other source. */
export function uriShower(asker: Asker): (source: string, uri: string) => string {
  const [sole, another] = sourcesOf(asker, "resources");
  return (source, uri) => (source === sole && !another && !uri.startsWith(SCHEME) ? uri : qualify(source, uri));
}

/** What a source calls the thing that a client has named. */
export interface Located {
  source: string;
  own: string;
}

/** Undefined for a URI that names no source. The right to the source is checked by the call. */
export function readQualified(asker: Asker, uri: string): Located | undefined {
  const source = allSources(asker, "resources").find(({ name }) => uri.startsWith(qualify(name, "")))?.name;
  return source === undefined ? undefined : { source, own: uri.slice(qualify(source, "").length) };
}

/** Spelt as a tool's is: `docs.prompts` gives `docs__`. */
export function promptPrefix(source: string): string {
  return source.slice(0, -"prompts".length).replaceAll(".", "__");
}

/** Gives a function that finds a prompt's source by the longest prefix. */
export function promptLocator(asker: Asker): (name: string) => Located | undefined {
  const prefixes = allSources(asker, "prompts")
    .map(({ name }) => ({ source: name, prefix: promptPrefix(name) }))
    .sort((a, b) => b.prefix.length - a.prefix.length);
  return (name) => {
    const found = prefixes.find(({ prefix }) => name.startsWith(prefix));
    return found && { source: found.source, own: name.slice(found.prefix.length) };
  };
}

/** The blocks that a capability gave, with URIs that `resources/read` takes back to the same server. */
export function withReadableLinks(asker: Asker, capability: string, blocks: ContentBlock[]): ContentBlock[] {
  if (!blocks.some(({ type }) => type === "resource_link" || type === "resource")) return blocks;
  const source = sourceBeside(asker, capability);
  if (source === undefined) return blocks;
  const show = uriShower(asker);
  return blocks.map((block) => {
    if (block.type === "resource_link") return { ...block, uri: show(source, block.uri) };
    if (block.type !== "resource") return block;
    return { ...block, resource: { ...block.resource, uri: show(source, block.resource.uri) } };
  });
}

/** The resources of the same server: those with the longest prefix of the name, and among them the same address first. */
function sourceBeside(asker: Asker, name: string): string | undefined {
  const urlsOf = (capability: Capability | undefined): (string | undefined)[] =>
    [...(capability?.offers.values() ?? [])].flatMap(({ spec: { endpoint } }) =>
      endpoint?.type === "mcp" ? endpoint.url : [],
    );
  const urls = urlsOf(asker.parts.catalogue.get(asker.principal.tenant, name));
  const sources = allSources(asker, "resources").sort((a, b) => b.name.length - a.name.length);
  const sharesPrefix = (source: Capability): boolean => name.startsWith(source.name.slice(0, -"resources".length));
  const atSameUrl = sources.filter((source) => urlsOf(source).some((url) => urls.includes(url)));
  return (atSameUrl.find(sharesPrefix) ?? atSameUrl[0] ?? sources.find(sharesPrefix))?.name;
}
