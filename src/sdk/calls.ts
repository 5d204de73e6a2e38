import { randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { type CallOptions, Code, ConnectError } from "@connectrpc/connect";
import { CancelOutcome, type DispatchRequestSchema, Prefer } from "../../gen/reach/v1/invoke_pb.js";
import { pause } from "../base/time.js";
import { encodeArgument, encodeDuration, readArguments, type Shape } from "./arguments.js";
import { chosenCapability } from "./choose.js";
import { ANSWER_TIMEOUT_MS, type Connection } from "./connection.js";
import { spell, toReceipt } from "./decode.js";
import {
  AbortError,
  CallFailedError,
  InputRequiredError,
  type ReachError,
  RefusedError,
  WaitEndedError,
} from "./errors.js";
import { parentCallId } from "./parent-call.js";
import { answering, selector } from "./questions.js";
import { inClientSpan } from "./tracing.js";
import type {
  CallHandle,
  CallRef,
  CallRequest,
  CancelResult,
  Choose,
  Receipt,
  ResultOptions,
  WaitOptions,
} from "./types.js";

/** Long waits are made in parts, each shorter than the idle limit of a usual proxy. */
const WAIT_PART_MS = 25_000;

const OUTAGES = ["unreachable", "overloaded", "store_unavailable", "rate_limited"];

const CALL_REQUEST: Shape<CallRequest> = {
  intent: "text",
  capability: "text",
  params: "object",
  domain: "text",
  tags: "texts",
  requestId: "id",
  timeoutMs: "count",
  expiresIn: "duration",
  prefer: "prefer",
  version: "text",
  agentId: "text",
  sessionId: "text",
  subject: "text",
  contextRef: "text",
  ticket: "text",
  waitForApproval: "flag",
  callbackUrl: "text",
  parentCallId: "text",
  choose: "function",
  onQuestion: "function",
  signal: "signal",
};
const WAIT_OPTIONS: Shape<WaitOptions> = { timeoutMs: "count", signal: "signal" };
const RESULT_OPTIONS: Shape<ResultOptions> = { ...WAIT_OPTIONS, onQuestion: "function" };

interface PreparedCall extends ResultOptions {
  requestId: string;
  choose?: Choose;
  message: Omit<MessageInitShape<typeof DispatchRequestSchema>, "$typeName">;
}

/** Fixes the id and the payload once, so that every resend is the same call. */
function prepare(connection: Connection, request: CallRequest): PreparedCall {
  const { params, expiresIn, prefer, timeoutMs, signal, choose, onQuestion, ...plain } = readArguments(
    request,
    CALL_REQUEST,
  );
  const requestId = plain.requestId ?? randomUUID();
  const message = {
    parentCallId: parentCallId(connection),
    ...plain,
    requestId,
    paramsJson: encodeArgument("params", params),
    expiresIn: encodeDuration(expiresIn),
    prefer: prefer && { latency: Prefer.LATENCY, cost: Prefer.COST }[prefer],
  };
  return { requestId, message, timeoutMs, signal, choose, onQuestion };
}

/** Sends the call, and once more with the capability that `choose` picks if Reach would not choose by itself. */
async function sendChoosing<T>(call: PreparedCall, send: (call: PreparedCall) => Promise<T>): Promise<T> {
  try {
    return await send(call);
  } catch (error) {
    if (!call.choose || !(error instanceof RefusedError) || error.reason !== "ambiguous") throw error;
    const capability = await chosenCapability(call.choose, error, call.signal);
    return send({ ...call, message: { ...call.message, capability } });
  }
}

export async function invoke<T>(connection: Connection, request: CallRequest): Promise<Receipt<T>> {
  const prepared = prepare(connection, request);
  const first = sendChoosing(prepared, (call) => sendInvoke<T>(connection, call));
  return answering(connection, prepared, first, (receipt) => resultOf<T>(connection, receipt, prepared));
}

async function sendInvoke<T>(connection: Connection, call: PreparedCall): Promise<Receipt<T>> {
  const { requestId, message, timeoutMs, signal } = call;
  const begun = performance.now();
  const leftMs = countdown(timeoutMs);
  return inClientSpan("reach.invoke", { request_id: requestId }, async (headers) => {
    const { receipt } = await connection.send(
      (rpc, call) =>
        watchWait(connection, requestId, call.signal, (signal) => {
          const waitMs = leftMs();
          const options: CallOptions = {
            headers,
            signal,
            timeoutMs: waitMs === undefined ? 0 : waitMs + ANSWER_TIMEOUT_MS,
          };
          return rpc.invoke.invoke({ ...message, timeoutMs: waitMs }, options);
        }),
      { requestId, signal },
    );
    const first = toReceipt(receipt);
    if (needsCaller(first)) return successOf<T>(connection, first);
    // A replica that is shutting down answers before the wait is over.
    const latest = await restOfWait(connection, first, { timeoutMs, signal }, begun).catch((error: unknown) => {
      if (error instanceof AbortError) throw Object.assign(error, { requestId });
      // The call is accepted, so no refusal of a later request may stand for it.
      return first;
    });
    return successOf<T>(connection, latest);
  });
}

async function restOfWait(
  connection: Connection,
  receipt: Receipt,
  wait: WaitOptions,
  begun: number,
): Promise<Receipt> {
  const { signal } = wait;
  let { timeoutMs } = wait;
  if (timeoutMs === undefined) {
    const { capability } = await connection.send((rpc, call) => rpc.registry.get({ name: receipt.toolId }, call), {
      signal,
    });
    timeoutMs = Math.max(0, ...(capability?.offers ?? []).map((offer) => offer.timeoutMs));
  }
  return follow(connection, receipt, { timeoutMs: timeoutMs - (performance.now() - begun), signal });
}

/** A long wait and a dead connection look alike. This asks on another connection, and fails the wait if it is dead. */
async function watchWait<T>(
  connection: Connection,
  requestId: string,
  signal: AbortSignal | undefined,
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const waiting = new AbortController();
  const stop = (): void => waiting.abort(new ConnectError("the connection stopped responding", Code.DeadlineExceeded));
  const timer = setInterval(() => {
    connection.rpc.invoke
      .getCall({ call: selector(requestId) }, { signal: waiting.signal, timeoutMs: ANSWER_TIMEOUT_MS })
      .then(({ receipt }) => hasEnded(toReceipt(receipt)) && stop())
      .catch(stop);
  }, WAIT_PART_MS);
  signal?.addEventListener("abort", stop);
  try {
    return await wait(waiting.signal);
  } finally {
    clearInterval(timer);
    signal?.removeEventListener("abort", stop);
  }
}

export async function dispatch<T>(connection: Connection, request: CallRequest): Promise<CallHandle<T>> {
  return sendChoosing(prepare(connection, request), (call) => sendDispatch<T>(connection, call));
}

async function sendDispatch<T>(connection: Connection, call: PreparedCall): Promise<CallHandle<T>> {
  const { requestId, message, timeoutMs, signal, onQuestion } = call;
  const { receipt } = await inClientSpan("reach.dispatch", { request_id: requestId }, (headers) =>
    connection.send((rpc, call) => rpc.invoke.dispatch(message, { ...call, headers }), { requestId, signal }),
  );
  return handleOf<T>(connection, toReceipt(receipt), { timeoutMs, onQuestion });
}

export async function getCall(connection: Connection, ref: CallRef, options: WaitOptions): Promise<Receipt> {
  const { timeoutMs = 0, signal } = readArguments(options, WAIT_OPTIONS);
  const leftMs = countdown(timeoutMs);
  const { receipt } = await connection.send((rpc, call) => rpc.invoke.getCall({ call: selector(ref) }, call), {
    signal,
  });
  return follow(connection, toReceipt(receipt), { timeoutMs: leftMs(), signal });
}

export async function getSignedReceipt(connection: Connection, ref: CallRef): Promise<string> {
  const answer = await connection.send((rpc, call) => rpc.invoke.getSignedReceipt({ call: selector(ref) }, call));
  return answer.signedReceipt;
}

export async function waitFor<T>(connection: Connection, ref: CallRef, options: ResultOptions): Promise<Receipt<T>> {
  const wait = readArguments(options, RESULT_OPTIONS);
  return handleOf<T>(connection, await getCall(connection, ref, { signal: wait.signal })).wait(wait);
}

export async function cancel(connection: Connection, ref: CallRef): Promise<CancelResult> {
  const { outcome, receipt } = await connection.send((rpc, call) => rpc.invoke.cancel({ call: selector(ref) }, call));
  return { outcome: spell(CancelOutcome, outcome), receipt: toReceipt(receipt) };
}

/** The latest receipt once the call has ended or asks a question, or the time is up. An outage only delays it. */
async function follow(connection: Connection, from: Receipt, { timeoutMs, signal }: WaitOptions): Promise<Receipt> {
  const leftMs = countdown(timeoutMs);
  let receipt = from;
  while (!needsCaller(receipt) && leftMs() !== 0) {
    try {
      const answer = await connection.send(
        (rpc, call) => {
          const partMs = Math.min(WAIT_PART_MS, leftMs() ?? WAIT_PART_MS);
          const options = { ...call, timeoutMs: partMs + ANSWER_TIMEOUT_MS };
          return rpc.invoke.getCall({ call: selector(from), timeoutMs: partMs }, options);
        },
        { signal, retryForMs: leftMs() ?? Number.POSITIVE_INFINITY },
      );
      receipt = toReceipt(answer.receipt);
    } catch (thrown) {
      const error = thrown as ReachError;
      if (!OUTAGES.includes(error.reason)) throw Object.assign(error, { requestId: from.requestId });
    }
    // Keeps a server that answers at once, as one that is shutting down does, from being asked in a tight loop.
    if (!needsCaller(receipt)) await pause(Math.min(250, leftMs() ?? 250), signal);
  }
  return receipt;
}

function handleOf<T>(connection: Connection, receipt: Receipt, defaults?: ResultOptions): CallHandle<T> {
  const { requestId, callId } = receipt;
  return {
    requestId,
    callId,
    receipt,
    async wait(options = {}) {
      const wait = { ...defaults, ...readArguments(options, RESULT_OPTIONS) };
      // The question that the handle was made with may have been answered since.
      const from = receipt.question ? await getCall(connection, { callId }, { signal: wait.signal }) : receipt;
      const waitFrom = (latest: Receipt): Promise<Receipt<T>> => resultOf<T>(connection, latest, wait);
      return answering(connection, wait, waitFrom(from), waitFrom);
    },
    cancel: () => cancel(connection, { callId }),
  };
}

async function resultOf<T>(connection: Connection, from: Receipt, wait: WaitOptions): Promise<Receipt<T>> {
  return successOf<T>(connection, await follow(connection, from, wait));
}

function successOf<T>(connection: Connection, receipt: Receipt): Receipt<T> {
  if (receipt.status === "success") return receipt as Receipt<T>;
  if (receipt.question) throw new InputRequiredError(handleOf(connection, receipt), receipt.question);
  throw hasEnded(receipt) ? new CallFailedError(receipt) : new WaitEndedError(handleOf(connection, receipt));
}

function hasEnded({ status }: Receipt): boolean {
  return status !== "queued" && status !== "running";
}

function needsCaller(receipt: Receipt): boolean {
  return hasEnded(receipt) || receipt.question !== undefined;
}

function countdown(timeoutMs: number | undefined): () => number | undefined {
  const from = performance.now();
  return () => (timeoutMs === undefined ? undefined : Math.max(0, Math.ceil(timeoutMs - (performance.now() - from))));
}
