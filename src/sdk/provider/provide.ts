import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../../base/errors.js";
import { DECIMAL } from "../../base/money.js";
import { encodeArgument, readArguments } from "../arguments.js";
import type { Connection } from "../connection.js";
import { RefusedError } from "../errors.js";
import { decodeObject, encodeValue } from "../values.js";
import type { Execute } from "./attempt.js";
import type { AnswerCheck } from "./check.js";
import type { CheckHandler, Handler, ProvidedDeclaration } from "./handler.js";
import type { AttemptResult } from "./inbox.js";
import { type CloseOptions, startInstance } from "./instance.js";

export interface ProvideOptions {
  /** The most calls to work on at once; 32 by default. */
  concurrency?: number;
  /** Closes the provider, or ends the wait for its first registration. */
  signal?: AbortSignal;
}

export interface Provider {
  readonly instanceId: string;
  /** Takes no more calls, lets running ones finish, and sends their results. */
  close(options?: CloseOptions): Promise<void>;
}

export async function provide(
  connection: Connection,
  declaration: ProvidedDeclaration,
  handler: Handler,
  options: ProvideOptions,
): Promise<Provider> {
  const { concurrency, signal } = readArguments(options, { concurrency: "count", signal: "signal" });
  if (typeof handler !== "function") throw new RefusedError("invalid_request", "The handler must be a function");
  const { check, output } = declaration;
  if (check !== undefined && typeof check !== "function")
    throw new RefusedError("invalid_declaration", "In a declaration with a handler, check must be a function");
  if (concurrency && concurrency > 10_000) throw new RefusedError("invalid_request", "concurrency is at most 10,000");
  signal?.throwIfAborted();
  const instance = startInstance({
    connection,
    declaration: declarationText(declaration),
    concurrency,
    execute: executeWith(declaration, handler),
    check: check && checkWith(check, output),
  });
  signal?.addEventListener("abort", () => instance.close(), { once: true });
  await instance.ready;
  return { instanceId: instance.id, close: (closing) => instance.close(closing) };
}

function declarationText({ input, output, check, ...form }: ProvidedDeclaration): string {
  if (form.endpoint) throw new RefusedError("invalid_declaration", "A declaration with a handler takes no endpoint");
  return encodeArgument("the declaration", {
    ...form,
    check: check && true,
    input_schema: form.input_schema ?? jsonSchemaOf(input, "input"),
    output_schema: form.output_schema ?? jsonSchemaOf(output, "output"),
    accepts_intent: form.accepts_intent ?? (!input && !form.input_schema),
  });
}

/** Absent for a library that cannot print JSON Schema; its schema is then checked only in this process. */
function jsonSchemaOf(schema: StandardSchemaV1 | undefined, side: "input" | "output"): object | undefined {
  if (!schema) return undefined;
  if (!("~standard" in schema)) {
    throw new RefusedError(
      "invalid_declaration",
      `${side} takes a Standard Schema; JSON Schema goes in ${side}_schema`,
    );
  }
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  return jsonSchema?.[side]({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } });
}

function executeWith({ input, output }: ProvidedDeclaration, handler: Handler): Execute {
  return async (attempt, control) => {
    const params = await validate(input, decodeObject(attempt.paramsJson));
    if ("problem" in params) {
      return { outcome: "not_started", error: { reason: "invalid_params", message: params.problem } };
    }
    const { paramsJson, intent, callId, requestId, caller, tenant, roles, sessionId, callerStatement } = attempt;
    let cost: string | undefined;
    const returned = await handler({
      ...control,
      ...{ paramsJson, intent, callId, requestId, caller, tenant, roles, sessionId, callerStatement },
      params: params.value as Record<string, unknown>,
      context: decodeObject(attempt.contextJson),
      attempt: attempt.number,
      setCost(decimal) {
        cost = readCost(decimal);
      },
    });
    return succeed(output, returned, cost);
  };
}

function checkWith(handler: CheckHandler, output: StandardSchemaV1 | undefined): AnswerCheck {
  return async ({ callId, attempt, requestId, caller, tenant }, signal) => {
    const answer = await handler({ callId, attempt, requestId, caller, tenant, signal });
    switch (answer?.status) {
      case "success":
        return succeed(output, answer.content, answer.cost === undefined ? undefined : readCost(answer.cost));
      case "failed": {
        const { reason = "handler_error", message = "The provider gave no reason" } = answer.error ?? {};
        return { outcome: "failed", error: { reason: String(reason), message: String(message) } };
      }
      case "running":
        return "running";
      case "never_ran":
        return { outcome: "never_ran" };
      case "unknown":
        return undefined;
      default:
        throw new TypeError("The answer's status must be success, failed, running, never_ran or unknown");
    }
  };
}

function readCost(decimal: string): string {
  if (!DECIMAL.test(decimal)) throw new TypeError(`A cost is a decimal such as "0.004", not ${decimal}`);
  return String(decimal);
}

async function succeed(
  output: StandardSchemaV1 | undefined,
  returned: unknown,
  cost: string | undefined,
): Promise<AttemptResult> {
  try {
    const content = await validate(output, returned);
    if ("problem" in content) throw new Error(content.problem);
    return { outcome: "success", contentJson: encodeValue(content.value), cost };
  } catch (error) {
    const message = `The handler finished, but its result cannot be sent: ${messageOf(error)}`;
    return { outcome: "failed", error: { reason: "invalid_result", message }, cost };
  }
}

async function validate(
  schema: StandardSchemaV1 | undefined,
  value: unknown,
): Promise<{ value: unknown } | { problem: string }> {
  const result = schema ? await schema["~standard"].validate(value) : { value };
  if (!result.issues) return result;
  const problems = result.issues.map(({ path = [], message }) => {
    const field = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
    return field ? `${field}: ${message}` : message;
  });
  return { problem: problems.join("; ") };
}
