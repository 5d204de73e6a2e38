import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { Buckets } from "../../access/rate-limit.js";
import { messageOf } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import type { Logger } from "../../telemetry/log.js";
import { BadAnswer, type Chat } from "./chat.js";
import { type JudgeChoice, type JudgeQuestion, type JudgeRequest, judgeQuestion } from "./judge-question.js";
import type { AssistantSettings } from "./settings.js";

/** A longer request is not shortened, since the part left out could be the condition that forbids the call. */
const MAX_REQUEST_CHARACTERS = 4000;
const CACHE_MS = 3_600_000;
const LOG_EVERY_MS = 10_000;

export interface Judgement extends JudgeChoice {
  /** `failed`: it was asked and gave no usable answer. `skipped`: it was not asked. */
  outcome: "picked" | "none" | "failed" | "skipped";
  /** Why it failed or was skipped. It names no address and quotes nobody, so the caller may see it. */
  reason?: string;
  model: string;
  cached: boolean;
}

/** Asks the assistant which candidate a request means, within the bounds of the settings. */
export class Judge {
  readonly #answers = new LRUCache<string, JudgeChoice>({ max: 10_000, ttl: CACHE_MS });
  readonly #open = new Map<string, { agent: string; judgement: Promise<Judgement> }>();
  readonly #buckets = new Buckets();
  #quietUntil = 0;

  constructor(
    private readonly chat: Chat,
    private readonly settings: AssistantSettings,
    private readonly log: Logger,
  ) {}

  async judge(request: JudgeRequest): Promise<Judgement> {
    const { model } = this.chat;
    const skipped = (reason: string): Judgement => ({ outcome: "skipped", reason, model, cached: false });
    if (request.candidates.length === 0) return skipped("there is no candidate");
    if (request.intent.length + stringifyJson(request.params ?? {}).length > MAX_REQUEST_CHARACTERS)
      return skipped(`the intent and params are longer than ${MAX_REQUEST_CHARACTERS} characters`);

    const question = judgeQuestion(request);
    const agent = `${request.tenant}/${request.caller}`;
    // Each agent has its own answers, or their speed would tell what others have asked.
    const key = createHash("sha256")
      .update(stringifyJson([agent, question.data]))
      .digest("base64");
    const known = this.#answers.get(key);
    if (known) return this.#judgement(known, true);
    const shared = this.#open.get(key);
    if (shared) return shared.judgement;

    const obstacle = this.#admit(agent);
    if (obstacle) return skipped(obstacle);
    const judgement = this.#ask(question, key).finally(() => this.#open.delete(key));
    this.#open.set(key, { agent, judgement });
    return judgement;
  }

  /** An answer may repeat params from the request. */
  forgetAnswers(): void {
    this.#answers.clear();
  }

  /** Counts a question against the agent's rate, or says why it may not be asked. */
  #admit(agent: string): string | undefined {
    const { judgements_per_minute: perMinute, max_concurrent_judgements: most } = this.settings;
    if (this.chat.restMs > 0) return "its endpoint is failing or has asked for a pause";
    const own = [...this.#open.values()].filter((open) => open.agent === agent).length;
    if (this.#open.size >= most || own >= Math.ceil(most / 4)) return "too many questions are open";
    if (this.#buckets.take(agent, perMinute / 60, perMinute) > 0)
      return `the caller has used its ${perMinute} judgements a minute`;
    return undefined;
  }

  async #ask(question: JudgeQuestion, key: string): Promise<Judgement> {
    const { model } = this.chat;
    try {
      const choice = question.check(await this.chat.ask({ ...question, timeoutMs: this.settings.judge_timeout_ms }));
      this.#answers.set(key, choice);
      return this.#judgement(choice, false);
    } catch (error) {
      if (performance.now() >= this.#quietUntil) {
        this.#quietUntil = performance.now() + LOG_EVERY_MS;
        this.log.warn({ model, cause: messageOf(error) }, "The assistant could not judge a request");
      }
      const reason =
        error instanceof BadAnswer ? "its answer could not be used" : "it failed or did not answer in time";
      return { outcome: "failed", reason, model, cached: false };
    }
  }

  #judgement(choice: JudgeChoice, cached: boolean): Judgement {
    return { ...choice, outcome: choice.capability ? "picked" : "none", model: this.chat.model, cached };
  }
}
