import { createHash } from "node:crypto";
import type { Client } from "@modelcontextprotocol/client";
import { z } from "zod";
import { LISTED_UNDER, type ListMethod, MCP_FEATURES, type McpFeature } from "../../declarations/mcp-features.js";

export type ListDigests = Partial<Record<McpFeature, string>>;

const PAGE = z.looseObject({ nextCursor: z.string().nullish() });
const MOST_PAGES = 10;
const PAGE_MS = 5000;

/** For each feature that the server has, a text that changes when the first pages of its lists do. Never rejects. */
export async function digestLists(client: Client, signal: AbortSignal, features = MCP_FEATURES): Promise<ListDigests> {
  const digests: ListDigests = {};
  for (const feature of features.filter((one) => client.getServerCapabilities()?.[one])) {
    const digest = createHash("sha256");
    for (const method of (Object.keys(LISTED_UNDER) as ListMethod[]).filter((one) => one.startsWith(feature))) {
      let cursor: string | undefined;
      let pages = 0;
      do {
        const asking = client.request({ method, params: { cursor } }, PAGE, { signal, timeout: PAGE_MS });
        const page = await asking.catch(() => undefined);
        digest.update(JSON.stringify(page?.[LISTED_UNDER[method]] ?? null));
        cursor = page?.nextCursor ?? undefined;
      } while (cursor !== undefined && ++pages < MOST_PAGES);
    }
    digests[feature] = digest.digest("base64");
  }
  return digests;
}

/** The features whose lists have changed. If there are no earlier digests, none counts as changed. */
export function changedLists(before: ListDigests | undefined, now: ListDigests): McpFeature[] {
  return MCP_FEATURES.filter((feature) => before?.[feature] !== undefined && before[feature] !== now[feature]);
}
