import { randomBytes } from "node:crypto";
import {
  MissingRequiredClientCapabilityError,
  ProtocolError,
  ProtocolErrorCode,
  type Server,
} from "@modelcontextprotocol/server";
import { type DetailedTask, TASKS_EXTENSION_ID, type Task } from "@modelcontextprotocol/server/ext/tasks";
import { z } from "zod";
import { boxPayloads } from "../../adapters/sdk-json.js";
import { Refusal } from "../../base/errors.js";
import { noteCollected } from "../../calls/receipts/collection.js";
import { cancelCall, needsCaller, readCall } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { toRefusal } from "../http.js";
import { type ClientAbilities, clientOf } from "./client-abilities.js";
import type { McpExchange } from "./exchange.js";
import { sayResent } from "./lost-replies.js";
import { answerWith, elicitationOf } from "./questions.js";
import { plainResult, receiptResult } from "./results.js";

// A task is a call, and is kept nowhere but in the Ledger. Its id names the call, and says how its result is shown.

const TASK_ID = /^([\w-]{1,64})\.(plain|receipt)(\.resent)?\.\w+$/;
const POLL_MS = 1000;
const NEEDED = { extensions: { [TASKS_EXTENSION_ID]: {} } };
const PARAMS = z.looseObject({ taskId: z.string() });

interface TaskRequest {
  taskId: string;
  client: ClientAbilities;
  responses?: Record<string, unknown>;
}

export interface Showing {
  isPlain: boolean;
  isResent?: boolean;
}

/** Each handle has an id of its own, since one call can give several: a question that the model must answer ends one. */
export function newTask(call: ShownCall, { isPlain, isResent }: Showing): Task & { resultType: "task" } {
  const kind = `${isPlain ? "plain" : "receipt"}${isResent ? ".resent" : ""}`;
  return { resultType: "task", ...taskOf(`${call.callId}.${kind}.${randomBytes(6).toString("hex")}`, call) };
}

function taskOf(taskId: string, { acceptedAt, startedAt, endedAt, expiresAt, status, progress }: ShownCall): Task {
  return {
    taskId,
    status: "working",
    statusMessage: progress?.message ?? (status === "queued" ? "The call is queued." : undefined),
    createdAt: new Date(acceptedAt).toISOString(),
    lastUpdatedAt: new Date(endedAt ?? startedAt ?? acceptedAt).toISOString(),
    ttlMs: Math.max(0, Math.round(expiresAt - acceptedAt)),
    pollIntervalMs: POLL_MS,
  };
}

/** Lets a server of the newer revision answer `tasks/get`, `tasks/update` and `tasks/cancel`. */
export function serveTasks(server: Server, exchange: McpExchange): void {
  const { parts, principal, place } = exchange;
  server.registerCapabilities(NEEDED);

  function handle(method: string, use: (call: ShownCall, request: TaskRequest) => Promise<object>): void {
    server.setRequestHandler(method, { params: PARAMS }, async ({ taskId }, { mcpReq }) => {
      const client = clientOf(exchange, { _meta: mcpReq.envelope }, "modern");
      if (!client.tasks) throw new MissingRequiredClientCapabilityError({ requiredCapabilities: NEEDED });
      try {
        const call = await readCall(parts, principal, { callId: TASK_ID.exec(taskId)?.[1] ?? "" });
        if (call.caller !== principal.agent) throw new Refusal("not_found", "It is another agent's.");
        return { resultType: "complete", ...(await use(call, { taskId, client, responses: mcpReq.inputResponses })) };
      } catch (error) {
        const { reason, message } = toRefusal(parts, error);
        const isWrong = reason === "not_found" || reason === "invalid_request" || reason === "masked_param";
        const code = isWrong ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError;
        throw new ProtocolError(code, reason === "not_found" ? `${principal.agent} has no such task.` : message);
      }
    });
  }

  handle("tasks/get", async (found, { taskId, client }): Promise<DetailedTask> => {
    const call = await place.beforeParse(found);
    noteCollected(parts, principal, call);
    const task = taskOf(taskId, call);
    const elicitation = elicitationOf(call, client);
    if (elicitation && call.question)
      return { ...task, status: "input_required", inputRequests: { [call.question.id]: { ...elicitation } } };
    if (call.status === "cancelled") return { ...task, status: "cancelled" };
    if (!needsCaller(call)) return { ...task, status: "working" };
    const [, , kind, resent] = TASK_ID.exec(taskId) ?? [];
    const shown = kind === "plain" ? plainResult(exchange, call) : receiptResult(exchange, call);
    const { result } = boxPayloads({ result: resent ? sayResent(shown) : shown });
    return { ...task, status: "completed", result: { resultType: "complete", ...result } };
  });
  handle("tasks/update", (call, { responses }) =>
    answerWith(exchange, call, responses?.[call.question?.id ?? ""]).then(() => ({})),
  );
  handle("tasks/cancel", ({ callId }) => cancelCall(parts, principal, { callId }, place).then(() => ({})));
}
