import { messageOf } from "../base/errors.js";
import type { Vectors } from "../stores/vectors.js";
import type { Logger } from "../telemetry/log.js";
import { unavailable } from "./embedding-queue.js";
import { Matcher, openMatcher } from "./matcher.js";
import type { OnDownload } from "./model/files.js";
import { modelName } from "./model/open-model.js";
import type { RoutingSettings } from "./settings.js";
import type { MaskRequest, Routable, Router } from "./types.js";

export interface RouterOptions {
  settings: RoutingSettings;
  /** Without it, every start embeds again. The router does not close it. */
  vectors?: Vectors;
  cluster: boolean;
  log: Logger;
  onDownload?: OnDownload;
  /** Applied to callers' words before they go to `routing.endpoint`. */
  mask?: MaskRequest;
}

/** Resolves once the model is loaded or known to be out of reach; it is then tried again in the background. */
export async function openRouter(options: RouterOptions): Promise<Router> {
  const { vectors, cluster, log, onDownload, mask } = options;
  const registered = new Map<string, Map<string, Routable>>();
  const closing = new AbortController();
  let { settings } = options;
  /** The one that answers, and its successor while that is being built. */
  let serving: Matcher | undefined;
  let building: Matcher | undefined;
  let modelMissing = false;
  let upkeep = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;

  async function switchTo(next: RoutingSettings, progress?: OnDownload): Promise<void> {
    const matcher = await openMatcher(next, vectors, log, { onDownload: progress, signal: closing.signal }, mask);
    building = matcher;
    try {
      closing.signal.throwIfAborted();
      for (const [tenant, capabilities] of registered) {
        for (const [name, capability] of capabilities) matcher.tenant(tenant).update(name, capability);
      }
      await matcher.built();
    } catch (error) {
      await matcher.close();
      throw error;
    } finally {
      building = undefined;
    }
    const previous = serving;
    [serving, settings, modelMissing] = [matcher, next, false];
    log.info({ matcher: matcher.name }, "Routing by intent is ready");
    await previous?.retire();
  }

  /** Changes of model and reconciliation take turns. */
  function inTurn(work: () => Promise<void>): Promise<void> {
    const done = upkeep.then(() => (closing.signal.aborted ? undefined : work()));
    upkeep = done.catch(() => {});
    return done;
  }

  function scheduleUpkeep(): void {
    if (closing.signal.aborted) return;
    timer = setTimeout(() => {
      inTurn(async () => (modelMissing ? switchTo(settings) : serving?.reconcile()))
        .catch((err) => log.debug({ err }, "The model is still out of reach"))
        .finally(scheduleUpkeep);
    }, settings.reconcile_interval_ms).unref();
  }

  /** Work that a change of model cut short is done again on the new one. */
  async function onServing<T>(work: (matcher: Matcher) => Promise<T>, otherwise: T): Promise<T> {
    const matcher = serving;
    if (!matcher) return otherwise;
    try {
      const result = await work(matcher);
      if (matcher === serving) return result;
    } catch (error) {
      if (matcher === serving) throw error;
    }
    return onServing(work, otherwise);
  }

  const withoutModel = (): Promise<never> =>
    Promise.reject(unavailable(`The model ${modelName(settings)} could not be loaded; the server's log says why.`));

  try {
    await switchTo(settings, onDownload);
  } catch (error) {
    modelMissing = true;
    if (settings.model === "default" && !cluster) {
      serving = new Matcher(settings, undefined, vectors, log);
      log.warn({ cause: messageOf(error) }, "No model: matching by words alone, and declining more often");
    } else log.error({ cause: messageOf(error) }, "No model: serving calls by name only");
  }
  scheduleUpkeep();

  return {
    prepare: (tenant, capabilities, progress) =>
      onServing((matcher) => matcher.tenant(tenant).prepare(capabilities, progress), undefined),
    update(tenant, name, capability) {
      const capabilities = registered.get(tenant) ?? new Map<string, Routable>();
      registered.set(tenant, capabilities);
      if (capability) capabilities.set(name, capability);
      else capabilities.delete(name);
      serving?.tenant(tenant).update(name, capability);
      building?.tenant(tenant).update(name, capability);
    },
    settled: (tenant) => onServing((matcher) => matcher.tenant(tenant).settled(), undefined),
    learn: (tenant, learned) =>
      onServing(async (matcher) => void (await matcher.caller(tenant, learned).settled()), undefined),
    route: (query) => serving?.route(query) ?? withoutModel(),
    async preview(tenant, updates, signal) {
      const matcher = serving ?? (await withoutModel());
      const index = await matcher.tenant(tenant).copyWith(updates, signal);
      return { route: (query) => matcher.route(query, index) };
    },
    overlaps: (tenant, incoming) =>
      serving ? onServing((matcher) => matcher.tenant(tenant).overlaps(incoming), []) : withoutModel(),
    group: (texts, tenant) =>
      onServing(
        (matcher) => matcher.group(texts, tenant),
        texts.map((_, index) => [index]),
      ),
    forgetRequests(tenant) {
      serving?.forgetRequests(tenant);
      building?.forgetRequests(tenant);
    },
    status: () => ({ matcher: serving?.name ?? modelName(settings), available: serving?.available ?? false }),
    reconfigure: (next) => inTurn(async () => (sameRouting(next, settings) ? undefined : switchTo(next))),
    async close() {
      closing.abort();
      clearTimeout(timer);
      await Promise.all([serving?.close(), building?.close()]);
      await upkeep;
      await serving?.close();
    },
  };
}

/** The assistant's settings are no reason to build another index. */
function sameRouting(a: RoutingSettings, b: RoutingSettings): boolean {
  return JSON.stringify({ ...a, assistant: null }) === JSON.stringify({ ...b, assistant: null });
}
