import { type ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/client";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../base/json.js";
import type { Delivery, Outcome } from "../adapter.js";
import { cannotAsk } from "../outcomes.js";
import { ELICIT, questionOf } from "./elicitation.js";

/** The input that a server wants before it goes on. The caller is asked for one piece at a time. */
export interface Round {
  /** The requests that have no answer yet, by their keys. */
  open: [key: string, request: JsonObject][];
  responses: JsonObject;
  requestState?: string;
  /** The answers go to this task, and not into a new request. */
  taskId?: string;
  /** The keys that the task has been sent, which it may go on showing for a while. */
  sent?: string[];
  /** The server refused the call until a person has visited some pages. */
  isRefusal?: true;
}

export function newRound(requests: unknown, rest: Omit<Round, "open" | "responses">): Round {
  const entries = Object.entries(isJsonObject(requests) ? requests : {});
  const open = entries.filter(([key]) => !rest.sent?.includes(key));
  return { ...rest, open: open.map(([key, it]) => [key, isJsonObject(it) ? it : {}]), responses: {} };
}

/** The pages that a server of 2025-11-25 wants visited before it takes the call; none for any other error. */
export function refusalRound({ code, data }: ProtocolError): Round {
  const pages = code === ProtocolErrorCode.UrlElicitationRequired && isJsonObject(data) && data.elicitations;
  const requests = (Array.isArray(pages) ? pages : []).map((params) => ({ method: ELICIT, params }));
  return newRound({ ...requests }, { isRefusal: true });
}

/** The round of a resumed delivery, with the caller's answer taken in. */
export function resumedRound({ state, answer: { action, content } }: NonNullable<Delivery["resumed"]>): Round {
  const round = parseJson(state) as unknown as Round;
  const [[key, request] = ["", {}], ...open] = round.open;
  const isForm = action === "accept" && !questionOf(request.params).url;
  const response: JsonObject = isForm ? { action, content: content ?? {} } : { action };
  return { ...round, open, responses: { ...round.responses, [key]: response } };
}

/** The outcome that asks the round's next question; `undefined` if it has none left. */
export function askNext(round: Round): Outcome | undefined {
  const other = round.open.find(([, { method }]) => method !== ELICIT);
  if (other) return cannotAsk(`It asked for ${String(other[1].method).slice(0, 100)}, which Reach does not offer.`);
  const [key, request] = round.open[0] ?? [];
  if (!request) return undefined;
  const question = questionOf(request.params, round.isRefusal ? undefined : key);
  return { kind: "accepted", asks: { question, state: stringifyJson(round) } };
}
