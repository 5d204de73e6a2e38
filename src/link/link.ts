import { dirname, join, resolve } from "node:path";
import { type Listener, listen } from "../api/listener.js";
import { messageOf } from "../base/errors.js";
import { readSourceFile } from "../declarations/read.js";
import { Connection } from "../sdk/connection.js";
import { lockDataFolder } from "../stores/embedded/data-folder.js";
import { createLogger, type Logger } from "../telemetry/log.js";
import { Callbacks } from "./callbacks.js";
import { DiskInbox } from "./inbox.js";
import { type LinkFile, loadLinkFile, type Subscription } from "./link-file.js";
import { createLocalHttp } from "./local-http.js";
import { startForwarder } from "./outbox/forwarder.js";
import { Outbox } from "./outbox/outbox.js";
import { recogniseOwnReach } from "./own-reach.js";
import { settleToken } from "./own-token.js";
import { createLinkFront } from "./rest/front.js";
import { RunningSet } from "./running-set.js";
import { startServing } from "./serving.js";
import { Store } from "./store.js";
import { followSubscription } from "./subscriptions.js";
import { type ReachAddress, Upstream } from "./upstream.js";
import { versionOf, watchFile } from "./watch-file.js";

const HOST = "127.0.0.1";
const USUAL_PORT = 7401;

export interface LinkOptions {
  config: string;
  dataDir: string;
  reach: ReachAddress;
  port?: number;
  /** The `agent` endpoint of the capabilities that have none. */
  forward?: string;
  /** What callers of Link's port must hold. Unset: the one in the data folder. */
  token?: string;
  /** Whether it reloads by itself when the file changes. */
  watch: boolean;
}

export interface Link {
  url: string;
  tokenFile?: string;
  /** Rejects if Reach refuses the first registration. */
  running: Promise<void>;
  /** Resolves once every MCP server and health check has answered or failed, and Reach knows the outcome. */
  registered: Promise<void>;
  /** Reads the file again. If it is not valid, logs why and changes nothing. */
  reload(): Promise<void>;
  close(): Promise<void>;
}

/** Resolves once Link's port is served, whether or not Reach is there. */
export async function startLink({ config, dataDir, reach, port, forward, token, watch }: LinkOptions): Promise<Link> {
  const log = createLogger("info");
  const version = await versionOf(config);
  const file = await readLinkFile(config, forward, log);
  const connection = new Connection({
    ...reach,
    logger: { info: (message) => log.info(message), warn: (message) => log.warn(message) },
  });

  const lock = lockDataFolder(dataDir);
  const store = new Store(dataDir);
  const tokenFile = join(dataDir, "link.token");
  // The agent's token is accepted too, since whoever holds it can already do everything that Link's token allows.
  const tokens = [token ?? (await settleToken(tokenFile)), reach.token];
  const listener = await openPort(port, log);

  const http = createLocalHttp();
  const inbox = new DiskInbox(store);
  const callbacks = new Callbacks(connection, inbox, store.callbackKey, `${listener.url}/v1/callback`);
  const upstream = new Upstream({ ...reach, url: connection.url }, log);
  const ownReach = recogniseOwnReach(connection.url, upstream, http);
  const baseDir = dirname(resolve(config));
  const serving = startServing({ connection, inbox, callbacks, http, ownReach, baseDir, log }, file);
  const outbox = new Outbox(store, dataDir, file.outbox);
  const forwarder = startForwarder(outbox, upstream, log);
  const subscriptions = new RunningSet<Subscription>(
    (...args) => void followSubscription({ connection, store, http, log }, ...args),
  );
  subscriptions.replace(file.subscriptions);
  listener.serve(createLinkFront({ url: listener.url, tokens, outbox, upstream, callbacks, log }));

  let isClosing = false;
  async function reload(): Promise<void> {
    try {
      const next = await readLinkFile(config, forward, log);
      if (isClosing) return;
      serving.replace(next);
      subscriptions.replace(next.subscriptions);
      outbox.settings = next.outbox;
      log.info(`Reloaded ${config}`);
    } catch (error) {
      log.error(`Not reloaded, so Link goes on as it was: ${messageOf(error)}`);
    }
  }
  const watcher = watch ? watchFile(config, version, log, reload) : undefined;

  return {
    url: listener.url,
    tokenFile: token === undefined ? tokenFile : undefined,
    running: serving.running,
    registered: serving.registered,
    reload,
    async close() {
      isClosing = true;
      await watcher?.stop();
      subscriptions.replace([]);
      // The port stays open until the running calls have ended, because they may still dispatch or post a result.
      await serving.close();
      await listener.close();
      await forwarder.stop();
      callbacks.close();
      await Promise.all([upstream.close(), http.close()]);
      await store.close();
      lock.release();
    },
  };
}

async function readLinkFile(path: string, forward: string | undefined, log: Logger): Promise<LinkFile> {
  const file = loadLinkFile(await readSourceFile(path), forward);
  for (const warning of file.warnings) log.warn(warning);
  return file;
}

function openPort(port: number | undefined, log: Logger): Promise<Listener> {
  if (port !== undefined) return listen({ host: HOST, port });
  return listen({ host: HOST, port: USUAL_PORT }).catch(() => {
    log.warn(`The port ${USUAL_PORT} is taken, so Link uses a free one; --port gives it one that stays the same`);
    return listen({ host: HOST, port: 0 });
  });
}
