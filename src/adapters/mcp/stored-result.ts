import { isJsonObject, type Json } from "../../base/json.js";

/**
 * The part of a result that an output schema describes. If a result has both binary blocks and structured content, that
 * is the structured content.
 */
export function structuredPart(result: Json): Json {
  const isBoth = isJsonObject(result) && Array.isArray(result.content) && Object.keys(result).length === 2;
  return isBoth && result.structuredContent !== undefined ? result.structuredContent : result;
}
