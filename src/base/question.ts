import type { JsonObject } from "./json.js";

/** What a provider asks its caller. With neither `schema` nor `url`, the answer is a yes or a no. */
export interface NewQuestion {
  message: string;
  /** JSON Schema of the answer's content. */
  schema?: JsonObject;
  /** A page at which a person does what must not pass through the caller, such as signing in. */
  url?: string;
  /** What the provider calls it. */
  name?: string;
  /** How long the caller has to answer. */
  timeoutMs?: number;
}

/** A question that a running call waits on. */
export interface OpenQuestion extends Omit<NewQuestion, "timeoutMs"> {
  id: string;
  expiresAt: number;
}

export const ACTIONS = ["accept", "decline", "cancel"] as const;

export interface Answer {
  /** `cancel` means that no choice was made, which is also what a provider gets when nobody answers in time. */
  action: (typeof ACTIONS)[number];
  content?: JsonObject;
}

export const NO_ANSWER: Answer = { action: "cancel" };
