import { type DescField, type DescMessage, type Message, toJson } from "@bufbuild/protobuf";
import { type Json, type JsonObject, parseJson } from "./json.js";

/** A message as REST shows it: snake_case, enums in lower case, and each `x_json` text as the value `x`. */
export function messageJson(schema: DescMessage, message: Message): JsonObject {
  const json: JsonObject = {};
  for (const field of schema.fields) {
    const value = (message as unknown as Record<string, unknown>)[field.localName];
    if (value === undefined) continue;
    if (field.name.endsWith("_json")) json[field.name.slice(0, -5)] = textJson(value as string);
    else if (field.fieldKind === "list") json[field.name] = (value as unknown[]).map((item) => valueJson(field, item));
    else json[field.name] = valueJson(field, value);
  }
  return json;
}

function valueJson(field: DescField, value: unknown): Json {
  if (field.enum) return field.enum.value[value as number]?.localName.toLowerCase() ?? null;
  if (!field.message) return typeof value === "bigint" ? parseJson(String(value)) : (value as Json);
  const wellKnown = field.message.typeName.startsWith("google.protobuf.");
  return (wellKnown ? toJson : messageJson)(field.message, value as Message) as Json;
}

export function textJson(text: string): Json {
  return text === "" ? null : parseJson(text);
}
