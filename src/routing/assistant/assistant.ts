import { isDeepStrictEqual } from "node:util";
import type { Logger } from "../../telemetry/log.js";
import { Chat } from "./chat.js";
import { Judge, type Judgement } from "./judge.js";
import type { JudgeRequest } from "./judge-question.js";
import type { AssistantSettings } from "./settings.js";

export interface AssistantConnection {
  settings: AssistantSettings;
  chat: Chat;
}

/** The chat model that `routing.assistant` names. While none is named, it contacts nothing. */
export class Assistant {
  #active: (AssistantConnection & { judge: Judge }) | undefined;

  constructor(
    settings: AssistantSettings | undefined,
    private readonly log: Logger,
  ) {
    this.reconfigure(settings);
  }

  /** Whether `judge` would ask a model. */
  get enabled(): boolean {
    return (this.#active?.settings.judgements_per_minute ?? 0) > 0;
  }

  /** Read it after `judge` has answered, so that a reload in between counts. */
  get confirmWrites(): boolean {
    return this.#active?.settings.confirm_writes ?? false;
  }

  /** Another object after each change of the settings. */
  get connection(): AssistantConnection | undefined {
    return this.#active;
  }

  /** Never rejects. A pick may have any effect: whether it runs is for the caller of this method to decide. */
  async judge(request: JudgeRequest): Promise<Judgement> {
    if (this.#active && this.enabled) return this.#active.judge.judge(request);
    return { outcome: "skipped", reason: "no assistant is set", model: "", cached: false };
  }

  forgetAnswers(): void {
    this.#active?.judge.forgetAnswers();
  }

  /** Other settings end the open questions, as failed, and forget the cached answers. */
  reconfigure(settings: AssistantSettings | undefined): void {
    if (isDeepStrictEqual(settings, this.#active?.settings)) return;
    void this.close();
    if (!settings) return;
    const chat = new Chat(settings);
    this.#active = { settings, chat, judge: new Judge(chat, settings, this.log) };
  }

  async close(): Promise<void> {
    const previous = this.#active;
    this.#active = undefined;
    await previous?.chat.close();
  }
}
