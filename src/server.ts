import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import type { Connections } from "./access/connections/connections.js";
import { onErasure } from "./access/erasure-notices.js";
import { KeyRotation } from "./access/keys/rotation.js";
import { Rights } from "./access/rights.js";
import { createAddressGuard } from "./adapters/address-guard.js";
import { createCredentials } from "./adapters/credentials.js";
import { createHttpClient } from "./adapters/http/client.js";
import { createNetwork } from "./adapters/network.js";
import { createPoster } from "./adapters/poster.js";
import { createFront } from "./api/front.js";
import type { HttpRequest } from "./api/http.js";
import { originOf } from "./api/origin.js";
import { messageOf, Refusal, UserError } from "./base/errors.js";
import { Health } from "./calls/delivery/health.js";
import { Admission } from "./calls/intake/admission.js";
import { Learning } from "./calls/intake/learning.js";
import { createRequestMask } from "./calls/intake/request-mask.js";
import { EMBEDDED_REPLICA } from "./calls/model/call.js";
import { CallEnds } from "./calls/receipts/call-ends.js";
import { type Config, dataDirOf, loadConfig, readText } from "./config.js";
import { Contexts } from "./context/context.js";
import { Catalogue } from "./registry/catalogue.js";
import { FailingCapabilities } from "./reports/failing.js";
import { Assistant } from "./routing/assistant/assistant.js";
import { openRouter, type RouterOptions } from "./routing/router.js";
import { openAccess } from "./server/access.js";
import { type CloseLater, Closers } from "./server/closers.js";
import { openConnections } from "./server/connections.js";
import { startDelivery } from "./server/delivery.js";
import { startListening } from "./server/listening.js";
import { startLoops } from "./server/loops.js";
import { needingRestart } from "./server/restart-settings.js";
import { createRoutes } from "./server/routes.js";
import { applySecretKeys, keyFolderOf, openSealedDirectory } from "./server/secret-keys.js";
import { Shutdown } from "./server/shutdown.js";
import { announce, TOKEN_FILE, watchFreeSpace } from "./server-folder.js";
import { lockDataFolder } from "./stores/embedded/data-folder.js";
import { openStores, storeUrls } from "./stores/open.js";
import { createLogger, type Logger } from "./telemetry/log.js";
import { createMetrics } from "./telemetry/metrics.js";
import { startTracing } from "./telemetry/tracing.js";

export interface Server {
  url: string;
  dataDir: string;
  adminToken: string | undefined;
  adminTokenFile: string | undefined;
  /** Reads the configuration again, and takes its secret key, credentials, certificate, log level and routing settings. One at a time. */
  reload(): Promise<void>;
  /** Turns not ready, drains, and closes the stores last. Harmless twice. */
  close(): Promise<void>;
}

type ServerOptions = Pick<RouterOptions, "onDownload">;

/** Resolves once the server is ready. What the person who started it can fix is thrown as a UserError. */
export async function startServer(config: Config, options: ServerOptions = {}): Promise<Server> {
  const log = createLogger(config.log_level);
  const closers = new Closers(log);
  try {
    return { ...(await assemble(config, options, log, closers.add)), close: () => closers.closeAll() };
  } catch (error) {
    await closers.closeAll();
    if (!(error instanceof Refusal)) throw error;
    throw new UserError(`Cannot start: ${error.message}${error.cause ? ` (${messageOf(error.cause)})` : ""}`);
  }
}

/** Builds every part. They close in the reverse of the order in which they are handed to `closeLater`. */
async function assemble(
  config: Config,
  { onDownload }: ServerOptions,
  log: Logger,
  closeLater: CloseLater,
): Promise<Omit<Server, "close">> {
  const { limits } = config;
  const cluster = config.etcd !== undefined;
  const dataDir = dataDirOf(config);
  // A replica that is given its token needs no folder, so several can run on one machine.
  const folder = cluster && config.admin_token && !config.data ? undefined : dataDir;
  if (folder) closeLater(lockDataFolder(folder).release);
  const ca = config.ca_file && (await readText(config.ca_file));
  const credentials = createCredentials(config.credentials, (...use) => connections.open(...use));
  // Listening comes first, so that a port in use is found before a model is downloaded.
  const { listener, rereadCertificate } = await startListening(config, log, closeLater);
  const tracing = await startTracing(config.sources.env, log);
  closeLater(tracing.close);
  const { directory: store, ledger, vectors } = await openStores(config, folder, log, closeLater);
  const directory = await openSealedDirectory(store, config, log);
  const rights = new Rights(directory, config.federation.prefix);
  const catalogue = new Catalogue(directory, rights);
  const operator = { configured: config.admin_token, folder, cluster };
  const { access, adminToken } = await openAccess(
    { directory, ledger, rights, log },
    config.access,
    operator,
    ca,
    closeLater,
  );
  const mask = createRequestMask(rights, catalogue);
  const router = await openRouter({ settings: config.routing, vectors, cluster, log, onDownload, mask });
  closeLater(() => router.close());
  const assistant = new Assistant(config.routing.assistant, log);
  closeLater(() => assistant.close());
  const disk = cluster ? undefined : await watchFreeSpace(dataDir, limits.disk_reserve_bytes, log);
  closeLater(() => disk?.stop());
  const learning = new Learning(ledger, router, access.keys, catalogue);
  closeLater(() => learning.stop());
  onErasure(directory, (tenant) => {
    learning.forget(tenant);
    router.forgetRequests(tenant);
    assistant.forgetAnswers();
  });
  const shutdown = new Shutdown(config.shutdown, log);
  const guard = createAddressGuard({ forbidden: storeUrls(config) });
  const poster = createPoster({ guard, ca });
  closeLater(() => poster.close());
  const publicUrl = (request?: HttpRequest): string =>
    config.public_url ?? (request && originOf(request)) ?? listener.url;
  const connections: Connections = openConnections(
    { directory, rights, credentials, audit: access.audit, log, publicUrl, halted: shutdown.halted },
    { guard, ca },
    closeLater,
  );
  const health = new Health();

  // Each module's type names the few of these that it uses.
  const parts = {
    ...access,
    directory,
    ledger,
    vectors,
    rights,
    catalogue,
    router,
    index: router,
    learning,
    assistant,
    credentials,
    limits,
    tracing,
    log,
    keyRotation: new KeyRotation(directory, access.audit, config.retention.receipts_days),
    guard,
    poster,
    webhookSettings: config.webhooks,
    ca,
    connections,
    contexts: new Contexts(ledger, limits, rights),
    health,
    failing: new FailingCapabilities({ ledger, catalogue, health }),
    ends: new CallEnds(ledger.signals, shutdown.halted),
    admission: new Admission(limits),
    metrics: createMetrics(),
    nameFallback: config.routing.name_fallback,
    replica: cluster ? `replica:${randomUUID()}` : EMBEDDED_REPLICA,
    halted: shutdown.halted,
    draining: shutdown.draining,
    publicUrl,
    configuredUrl: config.public_url,
    internalUrl: () => config.internal_url ?? config.public_url ?? listener.url,
    stalenessMs: () => directory.stalenessMs(),
    isSafeFromFailover: () => ledger.status().isSafeFromFailover,
    notReady(): string | undefined {
      if (shutdown.hasBegun) return "shutting down";
      // In a cluster no other replica would do better.
      if (!cluster && (disk?.isLow() || !ledger.status().isWritable)) return "the Ledger cannot be written";
      return access.authenticator.isFresh() ? undefined : "out of touch with the Directory";
    },
    checkIntake(): void {
      if (shutdown.draining.aborted)
        throw new Refusal("overloaded", "This replica is shutting down. Try again.", { retryAfterMs: 100 });
      if (!disk?.isLow()) return;
      throw new Refusal("store_unavailable", "The server's disk is nearly full, so it takes no new calls.", {
        retryAfterMs: 5000,
      });
    },
  };
  // This process holds the folder's lock, so whatever an earlier one was sending has been cut off.
  if (!cluster) await ledger.abandonAttempts(parts.replica);

  const delivery = startDelivery(parts, config.federation, ca, closeLater);
  startLoops(parts, delivery, config, ca, closeLater);
  closeLater(() => shutdown.drain(delivery, parts.admission));

  await Promise.all(catalogue.tenants().map((tenant) => router.settled(tenant)));
  const served = { ...parts, intake: delivery.intake, receivers: delivery.sender.receivers };
  const documentHttp = createHttpClient(createNetwork({ guard: parts.guard, ca }));
  closeLater(() => documentHttp.close());
  const routes = createRoutes(
    { ...served, documentHttp, fetchPeerReceipt: delivery.peers.fetchReceipt },
    delivery.peers,
    config.trace_url,
  );
  if (folder) {
    const trusted = config.tls && resolve(config.tls.ca_file ?? config.tls.cert_file);
    closeLater(await announce(folder, { url: listener.url, ca_file: trusted }));
  }
  listener.serve(createFront(served, routes));
  log.info({ url: listener.url, stores: cluster ? "cluster" : "embedded", matcher: router.status().matcher }, "ready");

  return {
    url: listener.url,
    dataDir,
    adminToken,
    adminTokenFile: folder && adminToken && join(folder, TOKEN_FILE),
    async reload() {
      const next = await loadConfig(config.sources);
      await applySecretKeys(directory, next, keyFolderOf(config), log);
      credentials.replace(next.credentials);
      rereadCertificate();
      log.level = next.log_level;
      assistant.reconfigure(next.routing.assistant);
      await router.reconfigure(next.routing);
      const settings = needingRestart(config, next);
      if (settings.length > 0) log.warn({ settings }, "these settings have changed, and need a restart");
      log.info("reloaded the configuration");
    },
  };
}
