import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../base/json.js";
import { backoffMs } from "../../base/time.js";
import { ApiError, type ApiMethod, connectMethod } from "../model/openai-api.js";
import type { AssistantSettings } from "./settings.js";

const MAX_REPLY_BYTES = 256 * 1024;
/** Leaves room for a model that reasons before it answers. */
const MAX_TOKENS = 2048;
const FAILURES_BEFORE_REST = 3;
const MAX_REST_MS = 600_000;

const replyForm = z.object({ choices: z.array(z.object({ message: z.object({ content: z.string() }) })) });

export interface Question {
  /** Reach's own words. */
  instructions: string;
  /** All that callers and owners wrote. It is sent as one JSON document, apart from the instructions. */
  data: object;
  answerSchema: JsonObject;
  temperature: number;
  timeoutMs: number;
}

/** The endpoint works, but this question got no usable answer. The message never quotes the model. */
export class BadAnswer extends Error {}

/** Asks a chat model for JSON objects, and keeps track of when its endpoint should be left alone. */
export class Chat {
  readonly model: string;
  readonly #api: ApiMethod;
  readonly #extra: object;
  #form = 0;
  #failures = 0;
  #restUntil = 0;

  constructor(settings: AssistantSettings) {
    const key = process.env[settings.endpoint_key_env];
    this.#api = connectMethod(settings.endpoint, "/chat/completions", key, MAX_REPLY_BYTES);
    this.#extra = settings.extra_body;
    this.model = settings.model;
  }

  /** Above 0 after a `Retry-After` or several failures in a row. Ask nothing until it has passed. */
  get restMs(): number {
    return Math.max(0, Math.ceil(this.#restUntil - performance.now()));
  }

  async ask(question: Question, stop?: AbortSignal): Promise<JsonObject> {
    const timeout = AbortSignal.timeout(question.timeoutMs);
    let reply: unknown;
    try {
      reply = await this.#post(question, stop ? AbortSignal.any([timeout, stop]) : timeout);
    } catch (error) {
      if (error instanceof ApiError && error.refusesInput) throw new BadAnswer(error.message, { cause: error });
      if ((error as { code?: string }).code === "UND_ERR_RES_EXCEEDED_MAX_SIZE")
        throw new BadAnswer(`the answer is longer than ${MAX_REPLY_BYTES} bytes`);
      this.#rest(error instanceof ApiError ? error.retryAfterMs : undefined);
      if (timeout.aborted) throw new Error(`${this.#api.origin} gave no answer in ${question.timeoutMs} ms`);
      throw error instanceof ApiError ? error : new Error(`${this.#api.origin} failed: ${messageOf(error)}`);
    }
    this.#failures = 0;
    const content = replyForm.safeParse(reply).data?.choices[0]?.message.content;
    if (content === undefined) throw new BadAnswer(`${this.#api.origin} did not answer with a chat message`);
    return objectIn(content);
  }

  close(): Promise<void> {
    return this.#api.close();
  }

  /** Not every endpoint takes a schema, a temperature or `max_tokens`. The first form that one accepts is kept. */
  async #post(question: Question, signal: AbortSignal): Promise<unknown> {
    const { instructions, data, answerSchema, temperature } = question;
    const messages = [
      { role: "system", content: instructions },
      { role: "user", content: stringifyJson(data) },
    ];
    const steady = { temperature, max_tokens: MAX_TOKENS };
    const forms = [
      { ...steady, response_format: { type: "json_schema", json_schema: { name: "answer", schema: answerSchema } } },
      steady,
      {},
    ];
    for (let form = this.#form; ; form++) {
      try {
        const body = { ...forms[form], ...this.#extra, model: this.model, messages, stream: false };
        const reply = await this.#api.post(stringifyJson(body), signal);
        this.#form = form;
        return reply;
      } catch (error) {
        if (!(error instanceof ApiError && error.refusesInput) || form === forms.length - 1) throw error;
      }
    }
  }

  #rest(askedMs: number | undefined): void {
    const beyond = ++this.#failures - FAILURES_BEFORE_REST + 1;
    const restMs = askedMs ?? (beyond > 0 ? backoffMs(beyond, 1000, 30_000) : 0);
    this.#restUntil = Math.max(this.#restUntil, performance.now() + Math.min(restMs, MAX_REST_MS));
  }
}

/** Reasoning and a code fence may surround the object. Prose may not: it could take back what the object says. */
function objectIn(content: string): JsonObject {
  let text = content.trim();
  const reasoningEnd = text.startsWith("{") ? -1 : text.lastIndexOf("</think>");
  if (reasoningEnd >= 0) text = text.slice(reasoningEnd + "</think>".length).trim();
  try {
    const answer = parseJson(/^```(?:json)?(.*)```$/is.exec(text)?.[1] ?? text, 16);
    if (isJsonObject(answer)) return answer;
  } catch {
    // The parser's message would quote the model.
  }
  throw new BadAnswer("the answer is not one JSON object");
}
