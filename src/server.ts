import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { join, resolve } from "node:path";
import { createAudit } from "./access/audit.js";
import { Authenticator } from "./access/authenticator.js";
import { Budgets } from "./access/budgets.js";
import { Consent } from "./access/consent.js";
import { openKeys } from "./access/keys.js";
import { createOidc } from "./access/oidc.js";
import { createRateLimit } from "./access/rate-limit.js";
import { Rights } from "./access/rights.js";
import { startTokenCollection } from "./access/token-collection.js";
import { Tokens } from "./access/tokens.js";
import { createAdapters } from "./adapters/adapters.js";
import { createAddressGuard } from "./adapters/address-guard.js";
import { createCredentials } from "./adapters/credentials.js";
import { createPoster } from "./adapters/poster.js";
import { a2aRoutes } from "./api/a2a/routes.js";
import type { Domain } from "./api/domain.js";
import { createFront } from "./api/front.js";
import { listen } from "./api/listener.js";
import { mcpRoutes } from "./api/mcp/routes.js";
import { probeRoutes } from "./api/probes.js";
import { openApiRoutes } from "./api/rest/openapi.js";
import { restRoutes } from "./api/rest/routes.js";
import { adminService } from "./api/rpc/admin.js";
import { callbackService } from "./api/rpc/callback.js";
import { consoleService } from "./api/rpc/console.js";
import { contextService } from "./api/rpc/context.js";
import { eventService } from "./api/rpc/events.js";
import { federationService } from "./api/rpc/federation.js";
import { invokeService } from "./api/rpc/invoke.js";
import { registryService } from "./api/rpc/registry.js";
import { reportService } from "./api/rpc/report.js";
import { routerService } from "./api/rpc/router.js";
import { rpcRoutes } from "./api/rpc/routes.js";
import { messageOf, Refusal, UserError } from "./base/errors.js";
import { startLoop } from "./base/loop.js";
import { pause } from "./base/time.js";
import { Courier } from "./calls/delivery/attempt-sender.js";
import { Dispatcher } from "./calls/delivery/dispatcher.js";
import { Health } from "./calls/delivery/health.js";
import { startQueueReview, startSweeper } from "./calls/delivery/sweeper.js";
import { Admission } from "./calls/intake/admission.js";
import { Intake } from "./calls/intake/intake.js";
import { Learning } from "./calls/intake/learning.js";
import { EMBEDDED_REPLICA } from "./calls/model/call.js";
import type { CallParts } from "./calls/parts.js";
import { startWebhookSender } from "./calls/receipts/webhook-sender.js";
import { type Config, dataDirOf, loadConfig, readCertificate, readText } from "./config.js";
import { consoleRoutes } from "./console/routes.js";
import { Contexts } from "./context/context.js";
import { Peers } from "./federation/peers.js";
import { Catalogue } from "./registry/catalogue.js";
import { startMcpSync } from "./registry/mcp-sync.js";
import { startUpkeep } from "./registry/upkeep.js";
import { Assistant } from "./routing/assistant/assistant.js";
import { startExampleWriter } from "./routing/assistant/example-writer.js";
import { openRouter, type RouterOptions } from "./routing/router.js";
import { announce, settleOperatorToken, TOKEN_FILE, watchFreeSpace } from "./server-folder.js";
import { lockDataFolder } from "./stores/embedded/data-folder.js";
import { startRetention } from "./stores/ledger/retention-loop.js";
import { openStores, storeUrls } from "./stores/open.js";
import { createLogger, type Logger } from "./telemetry/log.js";
import { createMetrics } from "./telemetry/metrics.js";
import { startTracing } from "./telemetry/tracing.js";

export interface Server {
  url: string;
  dataDir: string;
  adminToken: string | undefined;
  adminTokenFile: string | undefined;
  /** Reads the configuration again, and takes its credentials, certificate, log level and routing settings. */
  reload(): Promise<void>;
  /** Turns not ready, drains, and closes the stores last. Harmless twice. */
  close(): Promise<void>;
}

const CERTIFICATE_CHECK_MS = 30_000;

type Closer = () => unknown;
type ServerOptions = Pick<RouterOptions, "onDownload">;

/** Resolves once the server is ready. What the person who started it can fix is thrown as a UserError. */
export async function startServer(config: Config, options: ServerOptions = {}): Promise<Server> {
  const log = createLogger(config.log_level);
  const closers: Closer[] = [];
  async function closeAll(): Promise<void> {
    for (const close of closers.reverse()) {
      try {
        await close();
      } catch (err) {
        log.warn({ err }, "a part of the server did not close cleanly");
      }
    }
  }
  try {
    const server = await assemble(config, options, log, (close) => void closers.push(close));
    let closing: Promise<void> | undefined;
    return { ...server, close: () => (closing ??= closeAll()) };
  } catch (error) {
    await closeAll();
    if (!(error instanceof Refusal)) throw error;
    throw new UserError(`Cannot start: ${error.message}${error.cause ? ` (${messageOf(error.cause)})` : ""}`);
  }
}

/** Builds every part. They close in the reverse of the order in which they are handed to `closeLater`. */
async function assemble(
  config: Config,
  { onDownload }: ServerOptions,
  log: Logger,
  closeLater: (close: Closer) => void,
): Promise<Omit<Server, "close">> {
  const { limits, access } = config;
  const cluster = config.etcd !== undefined;
  const dataDir = dataDirOf(config);
  // A replica that is given its token needs no folder, so several can run on one machine.
  const folder = cluster && config.admin_token && !config.data ? undefined : dataDir;
  if (folder) closeLater(lockDataFolder(folder).release);
  const ca = config.ca_file && (await readText(config.ca_file));
  const certificate = await readCertificate(config);
  const credentials = createCredentials(config.credentials);

  // Listening comes first, so that a port in use is found before a model is downloaded.
  const listener = await listen({ host: config.host, port: config.port, certificate });
  closeLater(listener.close);
  // Certificate managers replace the files and tell nobody.
  const renewal =
    certificate &&
    startLoop("reading the certificate", CERTIFICATE_CHECK_MS, log, async () => {
      listener.replaceCertificate((await readCertificate(config)) ?? certificate);
      return undefined;
    });
  closeLater(() => renewal?.stop());

  const tracing = await startTracing(config.sources.env, log);
  closeLater(tracing.close);
  const { directory, ledger, vectors } = await openStores(config, folder, log, closeLater);
  const rights = new Rights(directory, config.federation.prefix);
  const audit = createAudit(ledger, log);
  const tokens = new Tokens(directory, rights, audit, access.tenant_token_bytes);
  const adminToken = await settleOperatorToken(tokens, { configured: config.admin_token, folder, cluster }, log);
  const oidc = access.oidc.length > 0 ? createOidc(access.oidc, ca) : undefined;
  closeLater(() => oidc?.close());
  const router = await openRouter({ settings: config.routing, vectors, cluster, log, onDownload });
  closeLater(() => router.close());
  const assistant = new Assistant(config.routing.assistant, log);
  closeLater(() => assistant.close());
  const disk = cluster ? undefined : await watchFreeSpace(dataDir, limits.disk_reserve_bytes, log);
  closeLater(() => disk?.stop());

  const [draining, halted] = [new AbortController(), new AbortController()];
  setMaxListeners(0, draining.signal, halted.signal);
  const guard = createAddressGuard({ forbidden: storeUrls(config) });
  const keys = await openKeys(directory);
  const catalogue = new Catalogue(directory, rights);
  const learning = new Learning(ledger, router, keys, catalogue);
  closeLater(() => learning.stop());
  const parts: CallParts = {
    directory,
    ledger,
    router,
    index: router,
    rights,
    audit,
    guard,
    credentials,
    limits,
    tracing,
    log,
    catalogue,
    learning,
    assistant,
    authenticator: new Authenticator(rights, directory, oidc, access.max_staleness_seconds * 1000),
    rateLimit: createRateLimit(rights, access),
    consent: new Consent(ledger, keys),
    keys,
    contexts: new Contexts(ledger, limits),
    health: new Health(),
    admission: new Admission(limits),
    metrics: createMetrics(),
    nameFallback: config.routing.name_fallback,
    replica: cluster ? `replica:${randomUUID()}` : EMBEDDED_REPLICA,
    halted: halted.signal,
    publicUrl: () => config.public_url ?? listener.url,
    checkIntake() {
      if (draining.signal.aborted)
        throw new Refusal("overloaded", "This replica is shutting down. Try again.", { retryAfterMs: 100 });
      if (!disk?.isLow()) return;
      throw new Refusal("store_unavailable", "The server's disk is nearly full, so it takes no new calls.", {
        retryAfterMs: 5000,
      });
    },
  };
  // This process holds the folder's lock, so whatever an earlier one was sending has been cut off.
  if (!cluster) await ledger.abandonAttempts(parts.replica);

  const peers = new Peers(parts, config.federation, ca);
  const adapters = createAdapters({ guard, credentials, ca, extra: { peer: peers.adapter } });
  closeLater(() => adapters.close());
  const poster = createPoster({ guard, ca });
  closeLater(() => poster.close());
  const courier = new Courier(parts, adapters, () => dispatcher.wakeAll());
  const dispatcher: Dispatcher = new Dispatcher(parts, courier);
  const loops = [
    startUpkeep(parts, log),
    startExampleWriter(parts, assistant, log),
    startMcpSync(parts, { ...config.mcp, ca }),
    startSweeper(parts, dispatcher, courier),
    startQueueReview(parts),
    peers.start(),
    startWebhookSender(parts, poster, config.webhooks),
    startRetention(ledger, config.retention, log),
    startTokenCollection(parts, config.retention.receipts_days),
  ];
  closeLater(() => Promise.all(loops.map((loop) => loop.stop())));

  let stopping = false;
  const domain: Domain = {
    ...parts,
    tokens,
    intake: new Intake(parts, courier),
    receivers: courier.receivers,
    budgets: new Budgets(directory, ledger, rights, audit),
    draining: draining.signal,
    notReady() {
      if (stopping) return "shutting down";
      return parts.authenticator.isFresh() ? undefined : "out of touch with the Directory";
    },
  };
  closeLater(async () => {
    stopping = true;
    log.info("shutting down");
    await pause(config.shutdown.delay_seconds * 1000);
    draining.abort();
    const grace = setTimeout(() => halted.abort(), config.shutdown.grace_seconds * 1000);
    await dispatcher.stop();
    await domain.intake.settled();
    await courier.endpoints.drained();
    clearTimeout(grace);
    // Callers still waiting get their receipts so far, and collect the rest from another replica or after a restart.
    halted.abort();
    for (const until = performance.now() + 2000; domain.admission.total.calls > 0 && performance.now() < until; )
      await pause(10);
  });

  await Promise.all(parts.catalogue.tenants().map((tenant) => router.settled(tenant)));
  const services = [
    registryService,
    routerService,
    invokeService,
    callbackService,
    contextService,
    eventService,
    adminService,
    reportService,
  ];
  const methods = [
    ...services.flatMap((service) => service(domain)),
    ...federationService(domain, peers),
    ...consoleService(domain, config.trace_url),
  ];
  if (folder) {
    const trusted = config.tls && resolve(config.tls.ca_file ?? config.tls.cert_file);
    closeLater(await announce(folder, { url: listener.url, ca_file: trusted }));
  }
  listener.serve(
    createFront(domain, [
      ...restRoutes(domain),
      ...openApiRoutes(domain),
      ...mcpRoutes(domain),
      ...a2aRoutes(domain),
      ...probeRoutes(domain),
      ...consoleRoutes(),
      ...rpcRoutes(domain, methods),
    ]),
  );
  log.info({ url: listener.url, stores: cluster ? "cluster" : "embedded", matcher: router.status().matcher }, "ready");

  return {
    url: listener.url,
    dataDir,
    adminToken,
    adminTokenFile: folder && adminToken && join(folder, TOKEN_FILE),
    async reload() {
      const next = await loadConfig(config.sources);
      credentials.replace(next.credentials);
      renewal?.wake();
      log.level = next.log_level;
      assistant.reconfigure(next.routing.assistant);
      await router.reconfigure(next.routing);
      log.info("reloaded the configuration");
    },
  };
}
