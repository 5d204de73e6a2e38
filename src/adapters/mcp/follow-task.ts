import { type CallToolResult, type Client, ProtocolError, specTypeSchemas } from "@modelcontextprotocol/client";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { pause } from "../../base/time.js";
import { listMcpTools } from "../../declarations/importers/mcp.js";
import type { DeliveryControl, Outcome } from "../adapter.js";
import { cancelUnconfirmed, invalidResult, providerError, timedOut } from "../outcomes.js";
import { askNext, newRound, type Round } from "./rounds.js";

// A task is polled, so a broken connection does not end it. In the revision 2026-07-28 the poll also returns the task's
// questions and result. In 2025-11-25 those come through `tasks/result`, which stays open until the task ends.

/** The longest wait that a timer allows. The call is ended by its deadline instead, which progress can extend. */
export const NO_TIMEOUT_MS = 2 ** 31 - 1;
const POLL_MS = { first: 50, usual: 1000, longest: 10_000 };
const CANCEL_MS = 1500;

const TASK = z.looseObject({
  status: z.string(),
  statusMessage: z.string().optional(),
  lastUpdatedAt: z.string().optional(),
  pollIntervalMs: z.number().optional(),
  pollInterval: z.number().optional(),
  inputRequests: z.unknown().optional(),
  result: z.unknown().optional(),
  error: z.looseObject({ message: z.string() }).optional(),
});

export interface Following {
  client: Client;
  control: DeliveryControl;
  /** Aborts at the deadline or a cancel. */
  signal: AbortSignal;
  headers?: Record<string, string>;
  toOutcome(result: CallToolResult): Outcome;
}

const toolsNeedingTasks = new WeakMap<Client, Promise<Map<unknown, boolean>>>();

/** Whether a server of 2025-11-25 takes this tool's calls only as tasks, which only its list of tools tells. */
export async function needsTask(client: Client, tool: string): Promise<boolean> {
  const known = await toolsNeedingTasks.get(client)?.catch(() => undefined);
  if (known?.has(tool)) return known.get(tool) as boolean;
  const listing = listMcpTools(client).then(({ tools }) => {
    const listed = tools as { name?: unknown; execution?: { taskSupport?: unknown } }[];
    return new Map(listed.map((one) => [one?.name, one?.execution?.taskSupport === "required"]));
  });
  toolsNeedingTasks.set(client, listing);
  return (await listing.catch(() => undefined))?.get(tool) ?? false;
}

/** Follows a task to its end or its next question, after sending it the answers of `round`. Never rejects. */
export async function followTask(following: Following, taskId: string, round?: Round): Promise<Outcome> {
  const { client, control, signal, headers } = following;
  const isLegacy = client.getProtocolEra() !== "modern";
  const request = <Result>(method: string, schema: z.ZodType<Result>, more = {}, options = {}): Promise<Result> =>
    client.request({ method, params: { taskId, ...more } }, schema, { signal, headers, ...options });
  const sent = [...(round?.sent ?? []), ...Object.keys(round?.responses ?? {})];
  let unsent = round?.responses;
  let legacyResult: Promise<unknown> | undefined;
  let reported = "";
  for (let waitMs = POLL_MS.first; !signal.aborted; await pause(waitMs, signal)) {
    try {
      // A task ignores an answer that it already has, so an answer that may not have arrived is sent again.
      if (unsent) await request("tasks/update", z.unknown(), { inputResponses: unsent });
      unsent = undefined;
      const task = await request("tasks/get", TASK);
      const { status, statusMessage: message } = task;
      if (status === "cancelled") return { kind: "cancelled" };
      if (isLegacy && status !== "working") {
        legacyResult ??= request("tasks/result", z.unknown(), {}, { timeout: NO_TIMEOUT_MS });
        legacyResult.catch(() => {
          legacyResult = undefined;
        });
      }
      if (status === "failed") {
        const result = await legacyResult?.catch(() => undefined);
        const failure = result === undefined ? undefined : outcomeOf(following, result);
        if (failure?.kind === "failed") return failure;
        return providerError(task.error?.message ?? message ?? "The tool's task failed.");
      }
      if (status === "completed") return outcomeOf(following, isLegacy ? await legacyResult : task.result);
      const asking = askNext(newRound(task.inputRequests, { taskId, sent }));
      if (asking) return asking;
      // Only a change counts as progress, so that a task that is stuck still times out.
      const news = JSON.stringify([status, message, task.lastUpdatedAt]);
      if (news !== reported) control.progress({ message });
      reported = news;
      const wanted = task.pollIntervalMs ?? task.pollInterval ?? POLL_MS.usual;
      waitMs = Math.max(POLL_MS.first, Math.min(waitMs * 2, wanted, POLL_MS.longest));
    } catch (error) {
      // A server that has ended, as a program behind Link may, has lost its tasks.
      if (error instanceof ProtocolError || !client.transport) {
        return { kind: "unknown", reason: "task_lost", message: `The tool's task cannot be read: ${messageOf(error)}` };
      }
      waitMs = POLL_MS.usual;
    }
  }
  if (!control.cancel.aborted) return timedOut(true);
  const brief = { signal: AbortSignal.timeout(CANCEL_MS) };
  const last = await request("tasks/cancel", z.unknown(), {}, brief)
    .then(() => request("tasks/get", TASK, {}, brief))
    .catch(() => undefined);
  return last?.status === "cancelled" ? { kind: "cancelled" } : cancelUnconfirmed();
}

function outcomeOf({ toOutcome }: Following, result: unknown): Outcome {
  const parsed = specTypeSchemas.CallToolResult["~standard"].validate(result);
  return parsed.issues ? invalidResult("The task's result is not a tool's result.") : toOutcome(parsed.value);
}
