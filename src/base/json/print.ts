import { JsonText, tryNativePrinter } from "./values.js";

/** Prints JSON as `JSON.stringify` does, with each ExactNumber and JsonText as it was written. */
export function stringifyJson(value: unknown, indent?: number): string {
  return tryNativePrinter(value, indent) ?? print(value, "", " ".repeat(indent ?? 0), indent ? "\n" : "") ?? "null";
}

/** `margin` starts each line at this level, and is empty when nothing is indented. */
function print(given: unknown, key: string, step: string, margin: string): string | undefined {
  if (typeof given !== "object" || given === null) return JSON.stringify(given);
  if (given instanceof JsonText) return given.text;
  const value: unknown = "toJSON" in given && typeof given.toJSON === "function" ? given.toJSON(key) : given;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const inner = margin + step;
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ","}${inner}${print(item, "", step, inner) ?? "null"}`;
    return text ? `[${text}${margin}]` : "[]";
  }
  for (const name of Object.keys(value)) {
    const member = print((value as Record<string, unknown>)[name], name, step, inner);
    if (member !== undefined) text += `${text && ","}${inner}${quote(name)}${step ? ": " : ":"}${member}`;
  }
  return text ? `{${text}${margin}}` : "{}";
}

const PLAIN = /^[\w -]*$/;

/** Most keys need no escape, and a call of the native printer costs more than finding that out. */
export function quote(text: string): string {
  return text.length < 64 && PLAIN.test(text) ? `"${text}"` : JSON.stringify(text);
}
