import { stringifyJson } from "../base/json.js";
import type { Receipt } from "../sdk/types.js";

/** A receipt's open question, and the command that answers it. */
export function questionFacts({ callId, question }: Receipt): Record<string, string | undefined> {
  if (!question) return {};
  const { id, message, url, schema } = question;
  return {
    question: message,
    "page to open": url,
    "answer's schema": schema && stringifyJson(schema),
    "answer with": `reach answer ${callId} ${id}${schema ? " -p NAME=TEXT" : ""}, or add --decline`,
  };
}
