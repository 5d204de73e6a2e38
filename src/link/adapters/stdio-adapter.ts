import { hash, randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@modelcontextprotocol/client";
import { type Held, IdleCache } from "../../adapters/idle-cache.js";
import { changedLists, digestLists, type ListDigests } from "../../adapters/mcp/list-digests.js";
import { callTool } from "../../adapters/mcp/tool-call.js";
import { cancelUnconfirmed, connectionLost, neverLeft, timedOut } from "../../adapters/outcomes.js";
import { onAbort, until, withStop } from "../../adapters/signals.js";
import { messageOf } from "../../base/errors.js";
import { canonicalJson } from "../../base/json.js";
import { listMcpServer } from "../../declarations/importers/mcp.js";
import { expandEnv } from "./processes.js";
import { StdioServer } from "./stdio-server.js";
import type { StdioAdapter, StdioCommand, ToolWatcher, WatchedServer } from "./stdio-types.js";

const FIRST_RESTART_MS = 250;
const LAST_RESTART_MS = 30_000;
/** A server that has been silent through a call's deadline gets this long to show that it is alive. */
const PROBE_MS = 30_000;

/** One process serves all the tools of a command, and its watchers. It starts again when it is next needed. */
export function createStdioAdapter(baseDir: string): StdioAdapter {
  const servers = new IdleCache<WatchedServer>((server) => server.close());
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);

  function hold({ argv = [], env, filledEnv, cwd = "." }: StdioCommand): Held<WatchedServer> {
    const spec = { argv, cwd: resolve(baseDir, cwd), env: filledEnv ?? expandEnv(env) };
    return servers.hold(
      canonicalJson(spec),
      () => new StdioServer(spec),
      (server) => !server.hasEnded,
    );
  }

  async function holdRemote(command: StdioCommand, signal: AbortSignal): Promise<Held<WatchedServer>> {
    // Its HTTP client costs 6 MB.
    const { RemoteServer } = await import("./remote-server.js");
    signal.throwIfAborted();
    return servers.hold(randomUUID(), () => new RemoteServer(command));
  }

  async function watch(command: StdioCommand, watcher: ToolWatcher, signal: AbortSignal): Promise<void> {
    let waitMs = FIRST_RESTART_MS;
    // The watcher that this one replaces releases its server first.
    await sleep(0);
    while (!signal.aborted) {
      const startedAt = performance.now();
      let held: Held<WatchedServer> | undefined;
      try {
        held = command.url ? await holdRemote(command, signal) : hold(command);
        await followTools(held.value, watcher, signal);
      } catch (error) {
        if (!signal.aborted) watcher.onError(new Error(held?.value.describe?.(error) ?? messageOf(error)));
      }
      // This also stops a server that runs but gives no list, since nothing else would stop it.
      held?.retire();
      held?.release();
      waitMs =
        performance.now() - startedAt > LAST_RESTART_MS ? FIRST_RESTART_MS : Math.min(waitMs * 2, LAST_RESTART_MS);
      await sleep(waitMs, undefined, { signal }).catch(() => {});
    }
  }

  return {
    deliver: (endpoint, delivery, control) =>
      withStop(control, async (signal) => {
        let held: Held<WatchedServer> | undefined;
        let client: Client | undefined;
        try {
          held = hold(endpoint);
          client = await until(signal, held.value.client);
          return await callTool(client, endpoint.tool, delivery, control, { signal });
        } catch (error) {
          if (!held || !client) return neverLeft(error, control);
          if (!signal.aborted) return connectionLost(held.value.why(error));
          if (!control.deadline.aborted) return cancelUnconfirmed();
          void endIfHung(held.value, client);
          return timedOut(true);
        } finally {
          held?.release();
        }
      }),
    watchTools(command, watcher) {
      const stop = new AbortController();
      const unlisten = onAbort(closing.signal, () => stop.abort());
      void watch(command, watcher, stop.signal).finally(unlisten);
      return () => stop.abort();
    },
    close() {
      closing.abort();
      return servers.close();
    },
  };
}

/** Lists the tools now and after each change, until the signal aborts or the server ends. */
async function followTools(server: WatchedServer, watcher: ToolWatcher, signal: AbortSignal): Promise<never> {
  const client = await until(signal, server.client);
  await watcher.onConnected?.({ serverName: client.getServerVersion()?.name, transport: server.httpTransport });
  let known: { tools: string; digests: ListDigests } | undefined;
  while (!server.hasEnded) {
    let listener = (): void => {};
    const news = new Promise<void>((resolve) => {
      listener = resolve;
    });
    server.listeners.add(listener);
    try {
      const list = await listMcpServer(client, signal);
      const tools = hash("sha256", JSON.stringify(list));
      if (tools !== known?.tools) watcher.onTools(list);
      const digests = await digestLists(client, signal);
      for (const feature of changedLists(known?.digests, digests)) watcher.onListChanged?.(feature);
      known = { tools, digests };
      await until(signal, news);
    } finally {
      server.listeners.delete(listener);
    }
  }
  throw new Error(`the MCP server ended: ${server.why("it was stopped")}`);
}

async function endIfHung(server: WatchedServer, client: Client): Promise<void> {
  const signal = AbortSignal.timeout(PROBE_MS);
  // Every revision has this request, and any answer will do.
  await client.request({ method: "tools/list", params: {} }, { signal }).catch(() => {});
  if (signal.aborted) await server.close();
}
