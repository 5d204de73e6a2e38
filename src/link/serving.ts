import type { Adapter } from "../adapters/adapter.js";
import { createCredentials } from "../adapters/credentials.js";
import { lazyAdapter } from "../adapters/lazy-adapter.js";
import type { Secret } from "../adapters/secret.js";
import { isLocal } from "../declarations/forms/endpoint-form.js";
import type { HealthCheck } from "../declarations/types.js";
import type { Connection } from "../sdk/connection.js";
import type { Logger } from "../telemetry/log.js";
import { createLocalAdapters, type LocalAdapters } from "./adapters/local-adapters.js";
import type { Callbacks } from "./callbacks.js";
import { checkLocally } from "./check.js";
import type { McpServerEntry } from "./client-files/mcp-entries.js";
import { secretOf } from "./client-files/remote-secret.js";
import { execute } from "./execute.js";
import { followHealth } from "./health.js";
import type { DiskInbox } from "./inbox.js";
import { CREDENTIAL_OWNER, type LinkFile, type LocalOffer } from "./link-file.js";
import { guard, type LocalHttp } from "./local-http.js";
import { credentialNameOf, followMcpServer } from "./mcp-servers.js";
import { FILE, Offers } from "./offers.js";
import type { OwnReach } from "./own-reach.js";
import { RunningSet } from "./running-set.js";

export interface ServingParts {
  connection: Connection;
  inbox: DiskInbox;
  callbacks: Callbacks;
  http: LocalHttp;
  ownReach: OwnReach;
  baseDir: string;
  log: Logger;
}

export interface Serving {
  /** Rejects if Reach refuses the first registration. */
  running: Promise<void>;
  registered: Promise<void>;
  replace(file: LinkFile): void;
  /** Lets running calls finish, and then ends every child process. */
  close(): Promise<void>;
}

/** Link as a provider: its offers, their health checks and MCP servers, and the adapters that calls go through. */
export function startServing(
  { connection, inbox, callbacks, http, ownReach, baseDir, log }: ServingParts,
  first: LinkFile,
): Serving {
  const local = createLocalAdapters({ baseDir });
  const credentials = createCredentials({});
  let serverSecrets = new Map<string, { url?: string; secret: Secret }>();
  const remote: Adapter = lazyAdapter(async () =>
    (await import("../adapters/adapters.js")).createAdapters({
      guard,
      credentials: {
        ...credentials,
        async open(use, client) {
          const own = serverSecrets.get(use.name);
          return own?.url === use.url ? own.secret : credentials.open({ ...use, ...CREDENTIAL_OWNER }, client);
        },
      },
    }),
  );
  const adapter: Adapter = {
    // Local endpoints do not use the remote adapters, whose HTTP client takes 6 MB of memory.
    deliver: (endpoint, ...rest) =>
      (isLocal(endpoint) ? (local[endpoint.type as keyof LocalAdapters] as Adapter) : remote).deliver(
        endpoint,
        ...rest,
      ),
    close: async () => void (await Promise.allSettled([remote, ...Object.values(local)].map((one) => one.close()))),
  };
  const offers: Offers = new Offers(
    {
      connection,
      inbox,
      execute: (attempt, control) =>
        execute(
          { adapter, callbacks, offer: offers.find(attempt.capability), closing: offers.closing },
          attempt,
          control,
        ),
      check: (check, signal) => checkLocally({ adapter, offer: offers.find(check.capability) }, check, signal),
    },
    log,
  );
  const checks = new RunningSet<HealthCheck>((...args) => void followHealth({ http, offers, baseDir, log }, ...args));
  const servers = new RunningSet<McpServerEntry>((...args) =>
    followMcpServer({ adapter: local.mcp, offers, ownReach, log }, ...args),
  );
  let inUse: LocalOffer[] = [];

  // A health check runs until no offer needs it, because Reach may refuse the edit that removes it.
  function keepChecking(list: LocalOffer[]): void {
    inUse = list;
    checks.replace(list.flatMap(({ declaration }) => declaration.healthCheck ?? []));
  }

  function replace(file: LinkFile): void {
    credentials.replace(file.credentials);
    serverSecrets = new Map(
      file.mcpServers
        .filter(({ command }) => command.url)
        .map(({ name, command }) => [credentialNameOf(name), { url: command.url, secret: secretOf(command) }]),
    );
    keepChecking([...inUse, ...file.offers]);
    servers.replace(file.mcpServers);
    offers.set(FILE, file.offers);
  }

  replace(first);
  let onRegistered = (): void => {};
  return {
    registered: new Promise((resolve) => {
      onRegistered = resolve;
    }),
    running: offers.run((list, isComplete) => {
      keepChecking(list);
      if (isComplete) onRegistered();
    }),
    replace,
    async close() {
      await offers.close();
      checks.replace([]);
      servers.replace([]);
      await adapter.close();
    },
  };
}
