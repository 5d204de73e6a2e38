import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  type ApplyRequest,
  type ApplyResponseSchema,
  type DiffRequest,
  type DiffResponseSchema,
  RegistryService,
  type Selector,
  type WatchResponseSchema,
} from "../../../gen/reach/v1/registry_pb.js";
import type { Rights } from "../../access/rights.js";
import { Wakeup } from "../../base/signals.js";
import type { Health } from "../../calls/delivery/health.js";
import type { Receivers } from "../../calls/delivery/receivers.js";
import type { ReplayParts } from "../../calls/intake/replay.js";
import { KEEP_ALIVE_MS } from "../../events/follow.js";
import { type ApplyParts, applyFiles, exportYaml } from "../../registry/apply.js";
import { type Catalogue, maySee } from "../../registry/catalogue.js";
import { deregister, heartbeat, type InstanceParts, register } from "../../registry/instances.js";
import { deleteSelected, type ManageParts, setEnabled, visibleCapability } from "../../registry/manage.js";
import { holderOf } from "../../registry/records.js";
import { decidePending, type ReviewParts } from "../../registry/review.js";
import { diffFiles } from "../../reports/diff.js";
import type { FailingCapabilities } from "../../reports/failing.js";
import { capabilityPresenter, listCapabilities, listPendingChanges } from "../capabilities.js";
import { changeRollout, showRollout } from "../rollouts.js";
import { implement, type RpcExchange, type RpcMethod } from "./service.js";

export interface RegistryServiceParts
  extends ManageParts,
    InstanceParts,
    ReviewParts,
    ApplyParts,
    Omit<ReplayParts, "ledger"> {
  catalogue: Catalogue;
  rights: Rights;
  health: Health;
  failing: FailingCapabilities;
  receivers: Receivers;
}

export function registryService(parts: RegistryServiceParts): RpcMethod[] {
  return implement(
    RegistryService,
    {
      apply: (request, exchange) => apply(parts, request, exchange),
      diff: (request, exchange) => diff(parts, request, exchange),
      delete: ({ selector }, { principal }) => deleteSelected(parts, principal, selector as Selector),
      setEnabled: async ({ selector, enabled }, { principal }) => ({
        changes: await setEnabled(parts, principal, selector as Selector, enabled),
      }),
      setRollout: (request, { principal }) => changeRollout(parts, principal, request),
      getRollout: (request, { principal }) => showRollout(parts, principal, request),
      async register(request, { principal }) {
        const { instanceId, ttlMs, heartbeatMs, warnings } = await register(parts, principal, request);
        return { instanceId, ttl: durationFromMs(ttlMs), heartbeatInterval: durationFromMs(heartbeatMs), warnings };
      },
      heartbeat: async ({ instanceId }, { principal }) => ({
        registered: await heartbeat(parts, principal, instanceId),
      }),
      async deregister({ instanceId }, { principal }) {
        await deregister(parts, principal, instanceId);
        parts.receivers.recheck(holderOf(principal, instanceId));
        return {};
      },
      async get({ name }, { principal }) {
        const toMessage = await capabilityPresenter(parts, principal);
        return { capability: toMessage(visibleCapability(parts.catalogue, principal, name)) };
      },
      list: (request, { principal }) => listCapabilities(parts, principal, request),
      watch: (_, exchange) => watch(parts, exchange),
      export: async ({ capabilities }, { principal }) => ({ yaml: await exportYaml(parts, principal, capabilities) }),
      listPending: (request, { principal }) => listPendingChanges(parts, principal, request),
      decidePending: ({ ids, accept }, { principal }) => decidePending(parts, principal, ids, accept),
    },
    {
      apply: { kind: "files" },
      diff: { kind: "files" },
      register: { kind: "files" },
      get: { kind: "catalogue" },
      list: { kind: "catalogue" },
      listPending: { kind: "catalogue" },
      decidePending: { kind: "work" },
      getRollout: { kind: "report" },
      export: { kind: "report" },
      heartbeat: { kind: "heartbeat" },
      deregister: { kind: "heartbeat" },
    },
  );
}

type OnProgress = (stage: string, done: number, total: number) => void;
type Progress = { update: { case: "progress"; value: { stage: string; done: number; total: number } } };

/** Sends the latest progress of some work until it ends, and then gives its result. */
async function* withProgress<Result>(
  work: (onProgress: OnProgress) => Promise<Result>,
): AsyncGenerator<Progress, Result> {
  const wakeup = new Wakeup();
  let progress: Progress["update"]["value"] | undefined;
  let ended = false;
  const working = work((stage, done, total) => {
    progress = { stage, done, total };
    wakeup.trigger();
  }).finally(() => {
    ended = true;
    wakeup.trigger();
  });
  const settled = working.catch(() => {});
  try {
    while (!ended) {
      await wakeup.wait(KEEP_ALIVE_MS);
      if (progress && !ended) yield { update: { case: "progress", value: progress } };
    }
  } finally {
    await settled;
  }
  return working;
}

async function* apply(
  parts: RegistryServiceParts,
  { files, dryRun, prune }: ApplyRequest,
  { principal, signal }: RpcExchange,
): AsyncGenerator<MessageInitShape<typeof ApplyResponseSchema>> {
  const sources = files.map(({ name, text }) => ({ name, text }));
  const value = yield* withProgress((onProgress) =>
    applyFiles(parts, principal, sources, { dryRun, prune, signal, onProgress }),
  );
  yield { update: { case: "result", value } };
}

async function* diff(
  parts: RegistryServiceParts,
  { files, prune, intents }: DiffRequest,
  { principal, signal }: RpcExchange,
): AsyncGenerator<MessageInitShape<typeof DiffResponseSchema>> {
  const sources = files.map(({ name, text }) => ({ name, text }));
  const { differences, moved, replayed, warnings } = yield* withProgress((onProgress) =>
    diffFiles(parts, principal, sources, { prune, intents, signal, onProgress }),
  );
  for (const difference of differences) {
    const fields = difference.fields.map(({ name, before, after, overridden }) => {
      return { name, oldJson: JSON.stringify(before), newJson: JSON.stringify(after), overridden };
    });
    yield { update: { case: "difference", value: { ...difference, fields } } };
  }
  for (const value of moved) yield { update: { case: "movedIntent", value } };
  yield { update: { case: "summary", value: { warnings, replayedIntents: replayed } } };
}

async function* watch(
  parts: RegistryServiceParts,
  { principal, signal }: RpcExchange,
): AsyncGenerator<MessageInitShape<typeof WatchResponseSchema>> {
  const { catalogue, rights } = parts;
  const wakeup = new Wakeup();
  const shown = new Set<string>();
  // Names only, so a slow reader costs no more than the catalogue has names.
  const changed = new Set(catalogue.list(principal.tenant).map(({ name }) => name));
  const visible = (name: string): ReturnType<typeof catalogue.get> => {
    const [capability, current] = [catalogue.get(principal.tenant, name), rights.resolve(principal.identity)];
    return capability && current && maySee(current, capability) ? capability : undefined;
  };
  const stops = [
    catalogue.onChange((tenant, name) => {
      if (tenant === principal.tenant && changed.add(name)) wakeup.trigger();
    }),
    rights.onChange(() => {
      for (const { name } of catalogue.list(principal.tenant))
        if (shown.has(name) !== Boolean(visible(name))) changed.add(name);
      if (changed.size > 0) wakeup.trigger();
    }),
  ];
  const stop = (): void => {
    for (const unwatch of stops) unwatch();
  };
  signal.addEventListener("abort", stop);
  for (let synced = false; !signal.aborted; synced = true) {
    if (changed.size > 0) {
      const toMessage = await capabilityPresenter(parts, principal);
      for (const name of changed) {
        changed.delete(name);
        const capability = visible(name);
        if (capability && shown.add(name)) yield { update: { case: "capability", value: toMessage(capability) } };
        else if (shown.delete(name)) yield { update: { case: "removed", value: name } };
      }
    }
    if (!synced) yield { update: { case: "synced", value: true } };
    if (!(await wakeup.wait(KEEP_ALIVE_MS, signal))) yield {};
  }
}
