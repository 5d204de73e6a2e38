export { canonicalJson } from "./json/canonical.js";
export { checkStrictJson, isJsonSyntax, parseJson, parseOutline, parseStrictJson, parseToRelay } from "./json/parse.js";
export { DuplicateKeyError } from "./json/parser.js";
export { stringifyJson } from "./json/print.js";
export { type JsonLimits, JsonTooDeepError, mostKeys, TooManyKeysError, TooManyValuesError } from "./json/scan.js";
export { findObjectText, type JsonSource, sourceOf, textOfJson } from "./json/source.js";
export {
  ExactNumber,
  isJsonObject,
  type Json,
  type JsonObject,
  JsonText,
  mapMembers,
  setMember,
} from "./json/values.js";
