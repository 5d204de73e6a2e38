import { type Loop, startLoop } from "../../base/loop.js";
import { backoffMs } from "../../base/time.js";
import type { Capability } from "../../registry/catalogue.js";
import type { CapabilityRecord } from "../../registry/records.js";
import { toRoutable } from "../../registry/routables.js";
import type { Logger } from "../../telemetry/log.js";
import { explained } from "../model/openai-api.js";
import type { Assistant, AssistantConnection } from "./assistant.js";
import { BadAnswer } from "./chat.js";
import { askForExamples, hasFewExamples, textsHash } from "./examples-question.js";
import { type ExampleStore, hasExamplesBy, storeExamples, withoutCaptures } from "./stored-examples.js";
import { startWriterElection } from "./writer-election.js";

const IDLE_MS = 250;
const MAX_BAD_ANSWERS = 3;
const MAX_BACKOFF_MS = 300_000;
/** Examples leave the rest of `limits.tenant_declaration_bytes` to owners. */
const QUOTA_SHARE = 0.9;

/** Has the assistant write examples for the capabilities that have few. The registry drops them when the texts change. */
export function startExampleWriter(store: ExampleStore, assistant: Assistant, log: Logger): Pick<Loop, "stop"> {
  const { catalogue, directory, index, limits } = store;
  /** The names that wait, by tenant. */
  const wanting = new Map<string, Set<string>>();
  /** By tenant and hash of the texts. */
  const badAnswers = new Map<string, number>();
  let connection: AssistantConnection | undefined;
  let failures = 0;

  function note(tenant: string, name: string): void {
    const record = catalogue.get(tenant, name)?.record;
    if (record && connection && wantsExamples(record, connection.chat.model))
      wanting.set(tenant, (wanting.get(tenant) ?? new Set<string>()).add(name));
  }
  function noteAll(): void {
    for (const tenant of catalogue.tenants()) for (const { name } of catalogue.list(tenant)) note(tenant, name);
  }

  /** Tenants take turns, so that a large one does not keep the others waiting. */
  function takeNext(model: string): Capability | undefined {
    for (const [tenant, names] of wanting) {
      wanting.delete(tenant);
      for (const name of names) {
        names.delete(name);
        const capability = catalogue.get(tenant, name);
        if (!capability || !wantsExamples(capability.record, model)) continue;
        if ((badAnswers.get(keyOf(capability)) ?? 0) >= MAX_BAD_ANSWERS) continue;
        wanting.set(tenant, names);
        return capability;
      }
    }
    return undefined;
  }

  async function write(
    capability: Capability,
    { chat, settings }: AssistantConnection,
    stopped: AbortSignal,
  ): Promise<void> {
    // The catalogue changes its entries in place, and the examples are for the texts as they are now.
    const shown = { ...capability, offers: new Map(capability.offers) };
    const { tenant, name, record, offers } = shown;
    if (catalogue.bytes(tenant) > QUOTA_SHARE * limits.tenant_declaration_bytes)
      throw new BadAnswer("the tenant is near limits.tenant_declaration_bytes");
    // Nothing is asked while its answer could not be checked.
    await index.overlaps(tenant, []);
    const [inputSchema] = toRoutable(record, offers.values()).inputSchemas;
    const request = { spec: record.spec, inputSchema, timeoutMs: settings.examples_timeout_ms };
    const offered = await askForExamples(chat, request, stopped);
    const examples = await withoutCaptures(store, tenant, shown, offered);
    await storeExamples(store, tenant, name, { model: chat.model, textsHash: textsHash(record.spec), examples });
    const counts = { kept: examples.length, capturing: offered.length - examples.length };
    log.info({ tenant, capability: name, model: chat.model, ...counts }, "The assistant wrote examples");
  }

  const writes = (): boolean => (assistant.connection?.settings.examples_per_minute ?? 0) > 0;
  const election = startWriterElection(directory, writes, log);
  const unlisten = catalogue.onChange((tenant, name, declared) => declared && note(tenant, name));

  let dueAt = 0;
  const writing = startLoop("writing examples", IDLE_MS, log, async (stopped) => {
    if (connection !== assistant.connection) {
      [connection, failures, dueAt] = [assistant.connection, 0, 0];
      badAnswers.clear();
      noteAll();
    }
    if (!connection || !writes() || !election.won()) return undefined;
    const waitMs = Math.max(dueAt - performance.now(), connection.chat.restMs);
    if (waitMs > 0) return Math.min(waitMs, IDLE_MS);
    const capability = takeNext(connection.chat.model);
    if (!capability) return undefined;

    const { tenant, name } = capability;
    const key = keyOf(capability);
    const intervalMs = 60_000 / connection.settings.examples_per_minute;
    dueAt = performance.now() + intervalMs;
    try {
      await write(capability, connection, stopped);
      failures = 0;
      badAnswers.delete(key);
    } catch (error) {
      if (stopped.aborted) return undefined;
      if (error instanceof BadAnswer) badAnswers.set(key, (badAnswers.get(key) ?? 0) + 1);
      else dueAt = performance.now() + Math.max(intervalMs, backoffMs(++failures, 1000, MAX_BACKOFF_MS));
      note(tenant, name);
      log.warn({ tenant, capability: name, cause: explained(error) }, "The assistant wrote no examples");
    }
    return 0;
  });

  return {
    async stop() {
      unlisten();
      await writing.stop();
      await election.stop();
    },
  };
}

function wantsExamples(record: CapabilityRecord, model: string): boolean {
  if (record.disabled || record.held || !hasFewExamples(record.spec, record.acceptedExamples)) return false;
  return !hasExamplesBy(record, model);
}

function keyOf({ tenant, record }: Capability): string {
  return `${tenant}/${textsHash(record.spec)}`;
}
