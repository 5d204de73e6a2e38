import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Effect } from "../../declarations/types.js";
import type { AttemptControl } from "./attempt.js";

type Schema = StandardSchemaV1 | undefined;

/** The tool form, with the keys that it has in a file, and two more for schemas that also type the handler. */
export interface ProvidedDeclaration<Input extends Schema = Schema, Output extends Schema = Schema> {
  /** The name that callers use. The token must be allowed to provide it. */
  name: string;
  /** What it does, for people and for routing. */
  description: string;
  /** What a wrong call would cost. By default `write`, unless the name or description plainly says that it reads. */
  effect?: Effect;
  /** A Zod schema, or any Standard Schema, of the params. */
  input?: Input;
  /** The same, of the result. */
  output?: Output;
  /** JSON Schema or the shorthand, in place of the one that `input` would give. */
  input_schema?: object;
  /** The same, in place of the one that `output` would give. */
  output_schema?: object;
  /** The offer's version; 1 by default. */
  version?: string;
  /** Its part of the capability's calls, against the other offers' weights. At 0 it gets only pinned calls. */
  weight?: number;
  /** A group that a request can narrow by. */
  domain?: string;
  /** Labels that a request or an exclusion can narrow by. */
  tags?: string[];
  /** Intents that should reach it. A write runs unconfirmed for exactly these wordings. */
  example_queries?: string[];
  /** Model-written examples, which count for ranking only. */
  written_examples?: string[];
  /** Intents that should not reach it. */
  not_for?: string[];
  /** The fields of a context that the handler may read; none by default. */
  context_fields?: string[];
  /** Whether Reach may repeat a call that may have run; false by default. */
  idempotent?: boolean;
  /** Has Reach erase a call's payloads this long after it ends. */
  retention_seconds?: number;
  /** The same, from when its caller has been sent the result. */
  retention_after_collection_seconds?: number;
  /** The deadline of one attempt, counted from its last progress report; 2 minutes by default. */
  timeout_ms?: number;
  /** True by default when there is no schema of the params. */
  accepts_intent?: boolean;
  /** Tells Reach what became of an attempt whose outcome is in doubt. Any instance of the offer may be asked. */
  check?: CheckHandler<ResultOf<Output>>;
  /** Any other key of the form. Reach refuses one that it does not know. */
  [key: string]: unknown;
}

export interface IncomingCall<Params = Record<string, unknown>> extends AttemptControl {
  params: Params;
  /** The params exactly as Reach delivered them. */
  paramsJson: string;
  /** Empty when the caller only named the capability. */
  intent: string;
  /** The fields that the caller shares and `context_fields` lists. */
  context: Record<string, unknown>;
  /** Reach's name for the call, which stays the same in every attempt. */
  callId: string;
  /** The caller's name for the call. */
  requestId: string;
  /** Counts from 1. */
  attempt: number;
  caller: string;
  tenant: string;
  roles: string[];
  sessionId: string;
  /** Reach's signed statement of the caller, for a service behind this one. */
  callerStatement: string;
  /** Charges less than the declared cost; a decimal such as "0.004". */
  setCost(cost: string): void;
}

export interface IncomingCheck extends Pick<IncomingCall, "callId" | "attempt" | "requestId" | "caller" | "tenant"> {
  /** Aborts after 10 seconds, when an answer is no longer taken. */
  signal: AbortSignal;
}

export type CheckAnswer<Content = unknown> =
  | { status: "success"; content: Content; cost?: string }
  | { status: "failed"; error?: { reason?: string; message?: string } }
  | { status: "running" }
  /** The attempt had no effect, and you have made sure that it never will. Reach may then deliver the call again. */
  | { status: "never_ran" }
  | { status: "unknown" };

/** A throw counts as `unknown`, after which Reach asks again later. */
export type CheckHandler<Content = unknown> = (
  check: IncomingCheck,
) => CheckAnswer<Content> | Promise<CheckAnswer<Content>>;

type ParamsOf<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Record<string, unknown>;
type ResultOf<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : unknown;

/** Returns the call's content, or throws to fail it. */
export type Handler<Input extends Schema = undefined, Output extends Schema = undefined> = (
  call: IncomingCall<ParamsOf<Input>>,
) => ResultOf<Output> | Promise<ResultOf<Output>>;
