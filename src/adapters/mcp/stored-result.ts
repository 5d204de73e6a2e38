import { isJsonObject, type Json } from "../../base/json.js";

/** What an output schema describes: of a result that holds binary blocks beside structured content, the latter. */
export function structuredPart(result: Json): Json {
  const isBoth = isJsonObject(result) && Array.isArray(result.content) && Object.keys(result).length === 2;
  return isBoth && result.structuredContent !== undefined ? result.structuredContent : result;
}
