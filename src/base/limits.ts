import { z } from "zod";

const KiB = 1024;
const MiB = 1024 * KiB;
const limit = (fallback: number, meaning: string) => z.int().positive().default(fallback).describe(meaning);

/** The `limits:` section of the server's configuration. */
export const limitSettings = z.strictObject({
  payload_bytes: limit(4 * MiB, "The params of a call, its result, an event or a context snapshot."),
  json_depth: z.int().min(2).max(500).default(64).describe("How deeply JSON may nest."),
  json_values: limit(
    100_000,
    "The values and keys in a call's params. A tenth as many keys may differ, and a result that has a schema may hold twice as many.",
  ),
  intent_chars: limit(32_000, "The length of an intent."),
  declaration_bytes: limit(256 * KiB, "One capability's declaration."),
  apply_bytes: limit(64 * MiB, "The files of one apply or registration."),
  apply_awaited_capabilities: limit(
    10_000,
    "An apply waits for the vectors of this many new or changed capabilities; more may be indexed in the background.",
  ),
  tenant_declaration_bytes: limit(128 * MiB, "All of a tenant's declarations."),
  tenant_stored_bytes: limit(
    10_240 * MiB,
    "A tenant's queue, context and events together. An agent may store as much as it leaves free, so half at most.",
  ),
  context_days: limit(30, "The longest life of a context snapshot."),
  queued_calls: limit(100_000, "The queued calls of one agent."),
  call_depth: limit(8, "How many calls may be made one inside another."),
  admitted_calls: limit(8192, "Requests for new work that one replica handles at once."),
  admitted_bytes: limit(512 * MiB, "The bodies of those requests, and the payloads being delivered, together."),
  admitted_requests: limit(
    8192,
    "Other requests that one replica handles at once. Results, heartbeats, cancels and requests without a token each have as many again.",
  ),
  unread_bytes: limit(128 * MiB, "Answers that clients have not read yet. Past its share, an agent's requests wait."),
  tenant_share: z
    .number()
    .gt(0)
    .max(1)
    .default(0.5)
    .describe(
      "The part of those four limits, and of the main thread, that one tenant may use; one agent may use half of that.",
    ),
  agent_streams: limit(2000, "Streams and waiting reads that one agent may have open on a replica."),
  disk_reserve_bytes: z
    .int()
    .min(0)
    .default(256 * MiB)
    .describe("With less free space in the data folder, new calls are refused and results are still stored."),
});

export type Limits = z.infer<typeof limitSettings>;
