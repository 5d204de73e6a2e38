import { isJsonObject, type JsonObject } from "../../base/json.js";
import type { NewQuestion } from "../../base/question.js";

export const ELICIT = "elicitation/create";

/** The params of an elicitation as a question. A form with no fields only asks for a yes or a no. */
export function questionOf(params: unknown, name?: string): NewQuestion {
  const { message, requestedSchema: schema, url, mode } = isJsonObject(params) ? params : ({} as JsonObject);
  const text = typeof message === "string" && message.trim() ? message : "The tool needs an answer.";
  if (mode === "url") return { message: text, url: String(url), name };
  const hasFields = isJsonObject(schema) && Object.keys(schema.properties ?? {}).length > 0;
  return { message: text, schema: hasFields ? { type: "object", ...schema } : undefined, name };
}
