import type { Capability as CapabilityMessage } from "../../gen/reach/v1/registry_pb.js";
import type { Effect, SourceFile } from "../declarations/types.js";
import { readArguments } from "./arguments.js";
import type { Connection } from "./connection.js";
import { toEffect } from "./decode.js";
import { ReachError } from "./errors.js";
import { decodeValue } from "./values.js";

export interface Capability extends Omit<CapabilityMessage, "$typeName" | "$unknown"> {
  effect: Effect;
  /** JSON Schema of the params of its first offer; absent when it takes any. */
  inputSchema?: Record<string, unknown>;
}

export interface CapabilityFilter {
  /** Only this domain. */
  domain?: string;
  /** Only the names that contain this text, in any case. */
  nameContains?: string;
}

export interface FeedbackResult {
  proposalId: string;
  status: "open" | "accepted" | "rejected";
}

export interface ApplyOptions {
  /** Says what would change, and writes nothing. */
  dryRun?: boolean;
  /** Also deletes the applied offers that the files leave out. */
  prune?: boolean;
  /** Hears how far each stage is. */
  onProgress?: (progress: { stage: string; done: number; total: number }) => void;
  /** Ends the wait. What was already written stays. */
  signal?: AbortSignal;
}

export interface ApplyResult {
  changes: { kind: string; name: string; action: string; fields: string[] }[];
  unchanged: number;
  warnings: string[];
  /** The new and changed capabilities whose effect nothing declares. */
  inferredEffects: { capability: string; effect: string }[];
}

export async function listCapabilities(connection: Connection, filter: CapabilityFilter): Promise<Capability[]> {
  const wanted = readArguments(filter, { domain: "text", nameContains: "text" });
  const all: Capability[] = [];
  let pageToken = "";
  do {
    const page = await connection.send((rpc, call) => rpc.registry.list({ ...wanted, pageToken, pageSize: 500 }, call));
    for (const { $typeName, $unknown, ...capability } of page.capabilities) {
      const inputSchema = decodeValue(capability.offers[0]?.inputSchemaJson ?? "") as Capability["inputSchema"];
      all.push({ ...capability, effect: toEffect(capability.effect), inputSchema });
    }
    pageToken = page.nextPageToken;
  } while (pageToken);
  return all;
}

export async function apply(connection: Connection, files: SourceFile[], options: ApplyOptions): Promise<ApplyResult> {
  const { dryRun, prune, onProgress, signal } = readArguments(options, {
    dryRun: "flag",
    prune: "flag",
    onProgress: "function",
    signal: "signal",
  });
  return connection.send(
    async (rpc, call) => {
      let result: ApplyResult | undefined;
      for await (const { update } of rpc.registry.apply({ files, dryRun, prune }, call)) {
        if (update.case === "progress") onProgress?.(update.value);
        if (update.case !== "result") continue;
        const { changes, unchanged, warnings } = update.value;
        result = {
          changes: changes.map(({ $typeName, $unknown, ...change }) => change),
          unchanged,
          warnings,
          inferredEffects: update.value.inferredEffects.map(({ capability, effect }) => ({ capability, effect })),
        };
      }
      if (!result) throw new ReachError("internal", "The apply ended with no result; apply again to finish it");
      return result;
    },
    { signal, timeoutMs: 0 },
  );
}
