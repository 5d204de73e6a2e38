import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import type { ListMethod } from "../../declarations/mcp-features.js";
import { toPageToken, toPosition } from "../page-tokens.js";
import type { McpExchange } from "./exchange.js";
import { listSource } from "./source-calls.js";
import { sourcesOf } from "./sources.js";

export const SOURCES_AT_ONCE = 32;

/** The last source that has been started, and the cursors of those that have more. */
const POSITION = z.tuple([z.string(), z.array(z.tuple([z.string(), z.string()])).max(SOURCES_AT_ONCE)]);

export interface MergedPage {
  items: [source: string, item: JsonObject][];
  nextCursor?: string;
  _meta?: JsonObject;
}

/**
 * One page from each of the agent's sources, since many clients read only a list's first page. A source that fails is
 * left out and named in `_meta`, unless no other answers.
 */
export async function listMerged(
  exchange: McpExchange,
  method: ListMethod,
  params: { cursor?: string; _meta?: object } = {},
): Promise<MergedPage> {
  const listing = [method, exchange.principal.tenant, exchange.principal.agent];
  const [after, cursors] = readCursor(listing, params.cursor);
  const sources = sourcesOf(exchange, method === "prompts/list" ? "prompts" : "resources");
  const going = cursors.filter(([source]) => sources.includes(source));
  const waiting = sources.filter((source) => source > after);
  const starting = waiting.splice(0, SOURCES_AT_ONCE - going.length);
  const asked = [...going, ...starting.map((source) => [source, undefined] as const)];

  const page: MergedPage = { items: [] };
  const next: [string, string][] = [];
  const failures: [string, unknown][] = [];
  const answers = await Promise.allSettled(
    asked.map(([source, cursor]) => listSource(exchange, source, method, cursor, params._meta)),
  );
  for (const [at, answer] of answers.entries()) {
    const source = asked[at]?.[0] as string;
    if (answer.status === "rejected") {
      failures.push([source, answer.reason]);
      continue;
    }
    for (const item of answer.value.items) page.items.push([source, item]);
    if (answer.value.nextCursor !== undefined) next.push([source, answer.value.nextCursor]);
  }
  const broken = failures.filter(([, error]) => !lacksConnection(error));
  if (broken[0] && broken.length === sources.length) throw broken[0][1];
  if (failures.length > 0)
    page._meta = { "reach/left_out": Object.fromEntries(failures.map(([source, why]) => [source, messageOf(why)])) };
  if (next.length + waiting.length > 0)
    page.nextCursor = toPageToken(listing, JSON.stringify([starting.at(-1) ?? after, next]));
  return page;
}

/** Clients read the lists as they start, and an error then would look like a broken server. */
function lacksConnection(error: unknown): boolean {
  const data = error instanceof ProtocolError ? (error.data as { error?: { reason?: string } } | undefined) : undefined;
  return data?.error?.reason === "connection_required";
}

function readCursor(listing: string[], cursor: string | undefined): z.infer<typeof POSITION> {
  try {
    return cursor ? POSITION.parse(JSON.parse(toPosition(listing, cursor))) : ["", []];
  } catch {
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, "cursor is not a nextCursor of this list.");
  }
}
