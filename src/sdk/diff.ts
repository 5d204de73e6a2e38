import type { IntentOutcome as OutcomeMessage } from "../../gen/reach/v1/registry_pb.js";
import type { SourceFile } from "../declarations/types.js";
import { readArguments } from "./arguments.js";
import type { ApplyOptions } from "./catalogue.js";
import type { Connection } from "./connection.js";
import { ReachError } from "./errors.js";
import { decodeValue } from "./values.js";

export interface DiffOptions extends Omit<ApplyOptions, "dryRun"> {
  /** How many different recent intents to replay; 200 by default. */
  intents?: number;
}

export interface Difference {
  kind: string;
  name: string;
  action: string;
  /** `overridden`: the declaration changes so, but an overlay decides the value in use. */
  fields: { name: string; before?: unknown; after?: unknown; overridden: boolean }[];
  /** Each way in which a request that works today could fail or no longer run. */
  breaking: string[];
  /** For a new version of an offer: the version that the old values are from. */
  comparedWith?: string;
}

export interface IntentOutcome {
  decision: string;
  /** What would run or, if `ambiguous`, the clear winner that the caller would have to confirm. */
  capability?: string;
}

export interface DiffResult {
  differences: Difference[];
  movedIntents: { intent: string; caller: string; count: number; before: IntentOutcome; after: IntentOutcome }[];
  replayedIntents: number;
  warnings: string[];
}

function toOutcome(message: OutcomeMessage | undefined): IntentOutcome {
  return { decision: message?.decision ?? "", capability: message?.capability || undefined };
}

export async function diff(connection: Connection, files: SourceFile[], options: DiffOptions): Promise<DiffResult> {
  const { prune, intents, onProgress, signal } = readArguments(options, {
    prune: "flag",
    intents: "count",
    onProgress: "function",
    signal: "signal",
  });
  return connection.send(
    async (rpc, call) => {
      const found: Pick<DiffResult, "differences" | "movedIntents"> = { differences: [], movedIntents: [] };
      let result: DiffResult | undefined;
      for await (const { update } of rpc.registry.diff({ files, prune, intents }, call)) {
        if (update.case === "progress") onProgress?.(update.value);
        else if (update.case === "difference") {
          const { kind, name, action, breaking, comparedWith } = update.value;
          const fields = update.value.fields.map(({ name, oldJson, newJson, overridden }) => {
            return { name, before: decodeValue(oldJson), after: decodeValue(newJson), overridden };
          });
          found.differences.push({ kind, name, action, fields, breaking, comparedWith: comparedWith || undefined });
        } else if (update.case === "movedIntent") {
          const { intent, caller, count, before, after } = update.value;
          found.movedIntents.push({ intent, caller, count, before: toOutcome(before), after: toOutcome(after) });
        } else if (update.case === "summary") {
          result = { ...found, replayedIntents: update.value.replayedIntents, warnings: update.value.warnings };
        }
      }
      if (!result) throw new ReachError("internal", "The diff ended with no summary; ask again");
      return result;
    },
    { signal, timeoutMs: 0 },
  );
}
