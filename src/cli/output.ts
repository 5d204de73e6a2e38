import { once } from "node:events";
import { encodeValue } from "../sdk/values.js";

// Controls, line separators and the marks that reorder text. Other agents wrote much of what is printed.
const STEERING = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out the characters that could steer a terminal, line breaks included. */
export function neutralise(text: string): string {
  return text.replace(STEERING, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function asLines(text: string): string {
  return `${text.split("\n").map(neutralise).join("\n")}\n`;
}

/** Prints a result, on standard output. */
export function print(text: string): void {
  process.stdout.write(asLines(text));
}

/** Prints one of many results, and waits for a slow reader. */
export async function printInTurn(text: string): Promise<void> {
  if (!process.stdout.write(asLines(text))) await once(process.stdout, "drain");
}

/** Prints a remark, on standard error. */
export function note(text: string): void {
  process.stderr.write(asLines(text));
}

export function printJson(value: unknown): void {
  print(encodeValue(value, 2));
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}
