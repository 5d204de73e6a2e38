import { Agent } from "undici";
import { ReachClient, type Receipt, RefusedError, UnreachableError } from "../../../dist/src/sdk/index.js";
import type { Seen } from "../history.js";
import type { Work } from "../workload.js";

export interface Request {
  capability: string;
  requestId: string;
  params: Work;
  timeoutMs: number;
}

/** A send that got no receipt. Unless it is `doubtful`, the caller was told that it started nothing. */
export interface Failure {
  reason: string;
  doubtful: boolean;
}

/** One agent's way to one replica. Its promises are rejected with a Failure. */
export interface WayIn {
  send(verb: "invoke" | "dispatch", request: Request): Promise<Seen>;
  cancel(requestId: string): Promise<Seen>;
}

export function createClient(url: string, token: string): ReachClient {
  return new ReachClient({ url, token, logger: { info() {}, warn() {} }, retryForMs: 300 });
}

export function bySdk(url: string, token: string): WayIn {
  const client = createClient(url, token);
  async function seen(answer: Promise<Receipt | { receipt: Receipt }>): Promise<Seen> {
    const given = await answer.catch((error) => {
      const doubtful = !(error instanceof RefusedError || error instanceof UnreachableError);
      return error.receipt ? error : Promise.reject({ reason: error.reason, doubtful });
    });
    const { callId, status, mayHaveRun, error, contentJson }: Receipt = given.receipt ?? given;
    return { callId, status, mayHaveRun, reason: error?.reason, content: contentJson };
  }
  return { send: (verb, request) => seen(client[verb](request)), cancel: (id) => seen(client.cancel(id)) };
}

const connections = new Agent({ headersTimeout: 15_000, bodyTimeout: 15_000 });

export function byRest(origin: string, token: string): WayIn {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  async function post(path: string, body?: object): Promise<Seen> {
    // biome-ignore lint/suspicious/noExplicitAny: whatever the server answered
    const answer: any = await connections
      .request({ origin, path, method: "POST", headers, body: JSON.stringify(body) })
      .then((response) => response.body.json())
      .catch(() => Promise.reject({ reason: "unreachable", doubtful: true }));
    const { call_id: callId, status, may_have_run: mayHaveRun, error, content } = answer;
    if (callId) return { callId, status, mayHaveRun, reason: error?.reason, content: JSON.stringify(content) };
    return Promise.reject({ reason: error.reason, doubtful: error.reason === "acceptance_unknown" });
  }
  return {
    send: (verb, { capability, requestId, params, timeoutMs }) =>
      post(`/v1/${verb}`, { capability, request_id: requestId, params, timeout_ms: timeoutMs }),
    cancel: (id) => post(`/v1/calls/${encodeURIComponent(id)}/cancel`),
  };
}
