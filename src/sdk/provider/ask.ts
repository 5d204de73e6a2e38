import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import type { AskResponse } from "../../../gen/reach/v1/callback_pb.js";
import { pause } from "../../base/time.js";
import { encodeArgument, readArguments } from "../arguments.js";
import { ANSWER_TIMEOUT_MS, type Connection } from "../connection.js";
import type { AttemptKey } from "./inbox.js";

/** With neither `schema` nor `url`, the answer is a yes or a no. */
export interface NewQuestion {
  /** The question, as a person will read it. */
  message: string;
  /** Of the answer's content: a Zod schema, JSON Schema, or the shorthand such as `{ reason: "string" }`. */
  schema?: object;
  /** A page at which a person does what must not pass through the caller, such as signing in. */
  url?: string;
  /** What your program calls the question, for a caller's program to recognise it by. */
  name?: string;
  /** How long the caller has to answer; 10 minutes by default. */
  timeoutMs?: number;
  /** Takes the question back. */
  signal?: AbortSignal;
}

/** The longest that Reach holds one request for an answer. */
const ASK_WAIT_MS = 20_000;

/** Asks until there is an answer or the attempt has stopped. An outage of Reach only delays it. */
export async function askCaller(
  connection: Connection,
  key: AttemptKey & { number: number },
  given: NewQuestion | string,
  stopped: AbortSignal,
): Promise<AskResponse> {
  const { schema, signal, ...plain } = readArguments<NewQuestion>(
    typeof given === "string" ? { message: given } : given,
    {
      message: "id",
      schema: "object",
      url: "text",
      name: "text",
      timeoutMs: "count",
      signal: "signal",
    },
  );
  const request = { ...key, ...plain, schemaJson: encodeArgument("schema", schema && jsonSchemaOf(schema)) };
  signal?.throwIfAborted();
  // Reach then ends the request that is waiting, too.
  const withdraw = (): void =>
    void connection.send((rpc, call) => rpc.callback.ask({ ...request, withdraw: true }, call)).catch(() => {});
  signal?.addEventListener("abort", withdraw);
  const options = { signal: stopped, timeoutMs: ASK_WAIT_MS + ANSWER_TIMEOUT_MS, retryForMs: Number.POSITIVE_INFINITY };
  try {
    for (;;) {
      const state = await connection
        .send((rpc, call) => rpc.callback.ask({ ...request, withdraw: signal?.aborted }, call), options)
        .catch((error) => (error.reason === "rate_limited" ? undefined : Promise.reject(error)));
      if (state && (state.action || state.cancelRequested || !state.running)) return state;
      // A server that is shutting down answers at once.
      await pause(250, stopped);
    }
  } finally {
    signal?.removeEventListener("abort", withdraw);
  }
}

function jsonSchemaOf(schema: object): object {
  if (!("~standard" in schema)) return schema;
  return (schema as StandardJSONSchemaV1)["~standard"].jsonSchema.input({ target: "draft-2020-12" });
}
