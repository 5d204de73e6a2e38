import { once } from "node:events";
import { encodeValue } from "../sdk/values.js";

// Controls, line separators and the marks that reorder text. Other agents wrote much of what is printed.
const STEERING = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out the characters that could steer a terminal, line breaks included. */
export function neutralise(text: string): string {
  return text.replace(STEERING, (char) =>
    char === "\n" ? "\\n" : `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** One line, whatever is quoted in it. A line break at its very start leaves a blank line above. */
function asLine(text: string): string {
  return text.startsWith("\n") ? `\n${neutralise(text.slice(1))}\n` : `${neutralise(text)}\n`;
}

function asLines(text: string): string {
  return `${text.split("\n").map(neutralise).join("\n")}\n`;
}

/** Prints a result as one line, on standard output. */
export function print(line: string): void {
  process.stdout.write(asLine(line));
}

/** Prints a table, JSON or other text whose line breaks are all Reach's own. */
export function printLines(text: string): void {
  process.stdout.write(asLines(text));
}

/** Prints one of many results as one line, and waits for a slow reader. */
export async function printInTurn(line: string): Promise<void> {
  if (!process.stdout.write(asLine(line))) await once(process.stdout, "drain");
}

/** Prints a remark as one line, on standard error. */
export function note(line: string): void {
  process.stderr.write(asLine(line));
}

/** As `printLines`, on standard error. */
export function noteLines(text: string): void {
  process.stderr.write(asLines(text));
}

/** Prints a remark that may list several problems. Its further lines are indented, so none passes for a new remark. */
export function noteList(text: string): void {
  noteLines(text.replace(/\n {0,2}/g, "\n  "));
}

export function printJson(value: unknown): void {
  printLines(encodeValue(value, 2));
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}
