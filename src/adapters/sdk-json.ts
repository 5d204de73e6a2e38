import {
  isJsonObject,
  type Json,
  type JsonObject,
  JsonText,
  mapMembers,
  parseOutline,
  stringifyJson,
} from "../base/json.js";

// The protocols' SDKs use JSON.parse and JSON.stringify, which round long numbers. So Reach passes each payload through
// an SDK as text inside a wrapper object, called a box. Every payload is wrapped, and only the places of payloads are
// unwrapped, so a payload that looks like a box is safe.

/** The SDK builds and checks everything outside the payloads, which costs much more for each value. */
const MOST_VALUES = 50_000;
const LISTS = ["tools", "resources", "resourceTemplates", "prompts"];
const RESULT_KEYS = ["content", "structuredContent", "toolResult"];

export function box(payload: Json): JsonObject {
  return { json: stringifyJson(payload) };
}

export function unbox(boxed: unknown): JsonText {
  if (isJsonObject(boxed) && typeof boxed.json === "string") return new JsonText(boxed.json);
  throw new Error("A payload came out of an SDK without its box.");
}

/**
 * Lets `convert` change a message in which the values of `textKeys` are still text. What is not JSON is left for the SDK
 * to report. Throws for a message that is too deep or holds too many values.
 */
export function rewrite(text: string, textKeys: string[], convert: (message: Json) => Json): string {
  try {
    const keepsText = (_depth: number, key = ""): boolean => textKeys.includes(key);
    return stringifyJson(convert(parseOutline(text, { values: MOST_VALUES, keepsText })));
  } catch (error) {
    if (error instanceof SyntaxError) return text;
    throw error;
  }
}

/** An MCP message, or a batch of them, with a tool's arguments, its structured result and a caller's answers converted. */
function withPayloads(message: unknown, convert: (payload: Json) => Json): Json {
  if (Array.isArray(message)) return message.map((one) => withPayloads(one, convert));
  if (!isJsonObject(message)) return message as Json;
  const { method, params, result } = message;
  const withMember = (object: Json, key: string): Json =>
    isJsonObject(object) && object[key] != null ? { ...object, [key]: convert(object[key]) } : object;
  if ((method === "tools/call" || method === "tasks/update") && isJsonObject(params)) {
    const { inputResponses: answers } = params;
    const inputResponses = isJsonObject(answers) && mapMembers(answers, (answer) => withMember(answer, "content"));
    return { ...message, params: withMember(inputResponses ? { ...params, inputResponses } : params, "arguments") };
  }
  if (!isJsonObject(result)) return message;
  if (typeof result.action === "string" && !Array.isArray(result.content))
    return { ...message, result: withMember(result, "content") };
  if (typeof result.taskId === "string" && isJsonObject(result.result))
    return { ...message, result: { ...result, result: withMember(result.result, "structuredContent") } };
  return result.structuredContent == null ? message : { ...message, result: withMember(result, "structuredContent") };
}

/**
 * A tool's result in the form that the SDK accepts. Many servers write null for a member that is absent, and MCP's first
 * revision had `toolResult` in place of content.
 */
function withStrictResult(message: Json): Json {
  if (Array.isArray(message)) return message.map(withStrictResult);
  if (!isJsonObject(message) || !isJsonObject(message.result)) return message;
  const given = message.result;
  if (!RESULT_KEYS.some((key) => key in given)) return message;
  const { toolResult, content = [], ...result } = withoutNulls(given);
  if (!Array.isArray(content)) return message;
  if (toolResult !== undefined && content.length === 0) result.structuredContent ??= toolResult;
  result.content = content.map((block) => (isJsonObject(block) ? strictBlock(block) : block));
  return { ...message, result };
}

function strictBlock(given: JsonObject): JsonObject {
  const block = withoutNulls(given);
  for (const key of ["annotations", "resource"]) {
    const member = block[key];
    if (isJsonObject(member)) block[key] = withoutNulls(member);
  }
  return block;
}

function withoutNulls(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
}

/** An MCP message as the SDK may print it. */
export function boxPayloads<Message>(message: Message): Message {
  return withPayloads(message, box) as Message;
}

/** An MCP message from the wire, as the SDK should read it. A list may be long, and is passed on unread. */
export function towardsSdk(text: string): string {
  return rewrite(text, ["arguments", "structuredContent", "toolResult", ...LISTS], (message) =>
    boxPayloads(withStrictResult(message)),
  );
}

/** An MCP message that the SDK printed, as it goes on the wire. */
export function fromSdk(text: string): string {
  return stringifyJson(withPayloads(JSON.parse(text), unbox));
}
