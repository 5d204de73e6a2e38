import type { Message } from "@a2a-js/sdk";
import { RequestMalformedError } from "@a2a-js/sdk/errors";
import { isJsonObject, type Json, type JsonObject, parseStrictJson } from "../../base/json.js";
import { ACTIONS, type Answer, type OpenQuestion } from "../../base/question.js";

const WORDS = new Map<string, Answer["action"]>([
  ["yes", "accept"],
  ["no", "decline"],
  ...ACTIONS.map((action) => [action, action] as const),
]);

/**
 * Reads a message to a task that needs input as the answer to its question. Reach does not interpret the words, so that
 * "no" is never mistaken for a yes.
 */
export function answerIn({ parts, metadata }: Message, { schema }: OpenQuestion): Answer {
  const text = parts.flatMap(({ content }) => (content?.$case === "text" ? [content.value] : [])).join("\n");
  const data = parts.flatMap(({ content }) => (content?.$case === "data" ? [content.value] : []));
  const named = metadata?.action ?? (schema ? "accept" : text.trim().toLowerCase().replace(/[.!]$/, ""));
  const action = WORDS.get(named);
  if (!action) throw new RequestMalformedError('Answer "yes" or "no", or set metadata.action to accept or decline.');
  if (action !== "accept" || !schema) return { action };
  if (data.length === 1 && isJsonObject(data[0])) return { action, content: data[0] };
  const [only, ...more] = Object.entries(isJsonObject(schema.properties) ? schema.properties : {});
  if (!only || more.length > 0 || data.length > 0)
    throw new RequestMalformedError("Send the answer as one data part that fits the question's schema.");
  const [name, field] = only;
  return { action, content: { [name]: (field as JsonObject).type === "string" ? text : asJson(text) } };
}

function asJson(text: string): Json {
  try {
    return parseStrictJson(text, { depth: 8, values: 1000 });
  } catch {
    return text;
  }
}
