import { randomUUID } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { QdrantClient } from "@qdrant/js-client-rest";
import { type Daemon, startDaemon } from "./daemon.js";
import { freePort } from "./ports.js";
import { installOnce, skipBecause } from "./programs.js";
import { startTcpProxy } from "./tcp-proxy.js";

export interface TestQdrant extends Daemon {
  url: string;
  port: number;
  /** The server's `qdrant` setting. */
  settings: { url: string; api_key?: string; collection_prefix: string };
  /** Drops the collections made under those settings. */
  wipe(): Promise<void>;
}

const ADVICE = "Qdrant's engine needs python3 with venv and pip; or set REACH_QDRANT_URL to a real server.";

/** For `describe.skipIf(missingQdrant())`. */
export function missingQdrant(): boolean {
  return !process.env.REACH_QDRANT_URL && !findEngine() && skipBecause(ADVICE);
}

/**
 * A front over Qdrant's engine, or the real server at REACH_QDRANT_URL (plain HTTP, with REACH_QDRANT_API_KEY if it
 * needs one). A real server is never stopped: `kill` cuts the way to it, and only the tests' collections are dropped.
 */
export async function startQdrant({ apiKey }: { apiKey?: string } = {}): Promise<TestQdrant> {
  const real = process.env.REACH_QDRANT_URL;
  const api_key = real ? process.env.REACH_QDRANT_API_KEY : apiKey;
  const server = real ? await reachServer(new URL(real)) : await startFront(api_key);
  const url = `http://127.0.0.1:${server.port}`;
  const collection_prefix = `reach-test-${randomUUID()}`;
  const client = new QdrantClient({ url, headers: { "api-key": api_key }, checkCompatibility: false }).api();
  // Newer Nodes' fetch rejects the client's own dispatcher.
  const init = { dispatcher: undefined };
  async function wipe(): Promise<void> {
    for (const { name } of (await client.getCollections({}, init)).data.result?.collections ?? []) {
      if (name.startsWith(collection_prefix)) await client.deleteCollection({ collection_name: name }, init);
    }
  }
  return {
    ...server,
    url,
    settings: { url, ...(api_key && { api_key }), collection_prefix },
    wipe,
    async stop() {
      if (real) await server.restart().then(wipe);
      await server.stop();
    },
  };
}

async function reachServer({ hostname, port }: URL): Promise<Daemon & { port: number }> {
  const proxy = await startTcpProxy(Number(port || 80), hostname);
  return { port: proxy.port, stop: proxy.stop, kill: async () => proxy.cut(), restart: async () => proxy.heal() };
}

async function startFront(apiKey = ""): Promise<Daemon & { port: number }> {
  const engine = findEngine();
  if (!engine) throw new Error(ADVICE);
  const folder = mkdtempSync(join(tmpdir(), "reach-qdrant-"));
  const port = await freePort();
  const daemon = await startDaemon({
    command: join(engine, "bin/python"),
    args: [fileURLToPath(new URL("qdrant-front.py", import.meta.url)), String(port), folder, apiKey],
    folder,
    ready: async () => (await fetch(`http://127.0.0.1:${port}/collections`, { headers: { "api-key": apiKey } })).ok,
  });
  return { ...daemon, port };
}

function findEngine(): string | undefined {
  return installOnce("qdrant-edge-0.9.0", (folder) => [
    ["python3", "-m", "venv", folder],
    [join(folder, "bin/pip"), "install", "--quiet", "qdrant-edge-py==0.9.0", "qdrant-client==1.18.0"],
  ]);
}
