import { hash } from "node:crypto";
import { z } from "zod";
import type { ListDigests } from "../adapters/mcp/list-digests.js";
import { messageOf } from "../base/errors.js";
import { type Loop, startLoop } from "../base/loop.js";
import type { McpEndpoint } from "../declarations/types.js";
import type { Directory } from "../stores/directory.js";
import type { Logger } from "../telemetry/log.js";
import type { Catalogue } from "./catalogue.js";
import type { McpSyncServerParts, McpUpstream } from "./mcp-sync-server.js";

/** The `mcp:` section of the server's configuration. */
export const mcpSettings = z.strictObject({
  sync_seconds: z
    .number()
    .min(0)
    .max(86_400)
    .default(60)
    .describe("How often the tool lists of applied MCP servers are read; 0 never reads them."),
});

const KEY_PREFIX = "mcp-server/";
const TICK_MS = 1000;
const STARTS_A_TICK = 20;
const LIST_TIMEOUT_MS = 30_000;

export interface McpSyncParts extends McpSyncServerParts {
  directory: Directory;
  catalogue: Catalogue;
  log: Logger;
}

interface Turn {
  dueAt: number;
  failing?: boolean;
  running?: Promise<void>;
  abort?(): void;
  digests?: ListDigests;
}

/** Reads each applied MCP server's tools on a schedule of its own, so that none waits for another. */
export function startMcpSync(
  parts: McpSyncParts,
  { sync_seconds, ca }: z.infer<typeof mcpSettings> & { ca?: string },
): Pick<Loop, "stop"> {
  if (sync_seconds === 0) return { stop: async () => {} };
  const { catalogue, directory, log } = parts;
  const everyMs = sync_seconds * 1000;
  const turns = new Map<string, Turn>();
  const stored = new Set<string>();
  let upstreams: Map<string, McpUpstream> | undefined;
  const unlisten = catalogue.onChange((_tenant, _name, declared) => {
    if (declared) upstreams = undefined;
  });
  const unwatch = directory.watch((changes) => {
    for (const { key, entry } of changes) if (key.startsWith(KEY_PREFIX)) stored[entry ? "add" : "delete"](key);
  });

  const loop = startLoop("following MCP servers", Math.min(TICK_MS, everyMs), log, async () => {
    upstreams ??= findUpstreams(parts.catalogue);
    const current = upstreams;
    let starts = 0;
    for (const [key, upstream] of current) {
      const turn = turns.get(key) ?? { dueAt: 0 };
      turns.set(key, turn);
      // A person's connection is used only for what that person asks.
      if (parts.credentials.personal.has(upstream.endpoint.credential ?? "")) continue;
      if (turn.running || turn.dueAt > performance.now() || starts++ >= STARTS_A_TICK) continue;
      const giveUp = new AbortController();
      turn.abort = () => giveUp.abort(new Error("no answer in time"));
      const timer = setTimeout(turn.abort, LIST_TIMEOUT_MS);
      turn.running = import("./mcp-sync-server.js")
        .then(({ syncServer }) => syncServer(parts, upstream, turn, ca, giveUp.signal))
        .then(
          () => false,
          (error) => {
            if (!turn.failing)
              log.warn({ tenant: upstream.tenant }, `An MCP server is not followed: ${messageOf(error)}`);
            return true;
          },
        )
        .then((failing) => {
          clearTimeout(timer);
          Object.assign(turn, { failing, running: undefined, dueAt: performance.now() + everyMs });
        });
    }
    for (const [key, { running }] of turns) if (!running && !current.has(key)) turns.delete(key);
    const orphan = [...stored].find((key) => !current.has(key));
    if (orphan) await directory.write({ delete: [orphan] });
    return undefined;
  });

  return {
    async stop() {
      await loop.stop();
      unlisten();
      unwatch();
      for (const turn of turns.values()) Object.assign(turn, { failing: true }).abort?.();
      await Promise.all([...turns.values()].map(({ running }) => running));
    },
  };
}

/** Offers belong to the same server if one author applied them with the same address, headers and credential. */
function findUpstreams(catalogue: Catalogue): Map<string, McpUpstream> {
  const upstreams = new Map<string, McpUpstream>();
  for (const tenant of catalogue.tenants()) {
    for (const offer of catalogue.list(tenant).flatMap(({ declared }) => [...declared.values()])) {
      const { type, url, headers, credential } = (offer.spec.endpoint ?? {}) as Partial<McpEndpoint>;
      if (type !== "mcp" || url === undefined) continue;
      const id = hash("sha256", JSON.stringify([url, headers, credential, offer.author])).slice(0, 32);
      const key = `${KEY_PREFIX}${tenant}/${id}`;
      const upstream = upstreams.get(key) ?? { key, tenant, endpoint: { url, headers, credential }, offers: [] };
      upstreams.set(key, upstream);
      upstream.offers.push(offer);
    }
  }
  return upstreams;
}
