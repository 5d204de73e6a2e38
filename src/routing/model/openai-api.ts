import { request } from "undici";
import { messageIn, statusFailure } from "../../adapters/http/reply.js";
import { messageOf } from "../../base/errors.js";
import { createDispatcher } from "../../base/outbound/dispatcher.js";
import { backoffMs, pause } from "../../base/time.js";

const MAX_SAID = 300;

/** An answer other than 200. */
export class ApiError extends Error {
  constructor(
    origin: string,
    readonly status: number,
    /** The endpoint's own explanation. It may quote what was sent, so it stays out of `message`. */
    readonly said: string,
    readonly retryAfterMs: number | undefined,
  ) {
    super(`${origin} answered HTTP ${status}`);
  }

  /** The endpoint works, and objects to what this request holds. */
  get refusesInput(): boolean {
    // llama.cpp and Ollama answer 500 to a text that is too long.
    if (this.status === 500) return /too (large|long)|context (length|size|window)/i.test(this.said);
    return [400, 413, 422].includes(this.status);
  }

  get asksForPause(): boolean {
    return this.status === 429 || this.retryAfterMs !== undefined;
  }
}

/** One method of an OpenAI-compatible API. */
export interface ApiMethod {
  origin: string;
  /** The answer's JSON, or `undefined` if it is none. Follows no redirect, so the key goes nowhere else. */
  post(body: string, signal: AbortSignal): Promise<unknown>;
  close(): Promise<void>;
}

/** `baseUrl` may already end in `path`. */
export function connectMethod(baseUrl: string, path: string, key: string | undefined, maxBytes: number): ApiMethod {
  const url = new URL(baseUrl);
  const base = url.pathname.replace(/\/+$/, "");
  url.pathname = base.endsWith(path) ? base : base + path;
  const dispatcher = createDispatcher({ maxResponseSize: maxBytes, headersTimeout: 0, bodyTimeout: 0 });
  const secret = key?.trim();
  const headers = { "content-type": "application/json", ...(secret && { authorization: `Bearer ${secret}` }) };
  return {
    origin: url.origin,
    async post(body, signal) {
      const response = await request(url, { dispatcher, method: "POST", headers, body, signal });
      const json = parsed(await response.body.text());
      if (response.statusCode === 200) return json;
      const failure = statusFailure(response.statusCode, "", [response.headers["retry-after"]].flat()[0]);
      const said = messageIn(json) ?? "";
      throw new ApiError(
        url.origin,
        response.statusCode,
        (secret ? said.replaceAll(secret, "[key]") : said).slice(0, MAX_SAID),
        failure.kind === "failed" ? failure.retryAfterMs : undefined,
      );
    },
    close: () => dispatcher.destroy(),
  };
}

/** Repeats a request after the short pauses that its endpoint asks for. */
export async function afterPauses<Answer>(send: () => Promise<Answer>): Promise<Answer> {
  for (let pauses = 1; ; pauses++) {
    try {
      return await send();
    } catch (error) {
      const waitMs =
        error instanceof ApiError && error.asksForPause && (error.retryAfterMs ?? backoffMs(pauses, 250, 2000));
      if (!waitMs || waitMs > 5000 || pauses > 3) throw error;
      await pause(waitMs);
    }
  }
}

/** A failure with the endpoint's own explanation. That may quote what was sent, so it is not for callers' requests. */
export function explained(error: unknown): string {
  const answer = [error, (error as Error).cause].find((one) => one instanceof ApiError);
  return answer?.said ? `${messageOf(error)}: ${answer.said}` : messageOf(error);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
