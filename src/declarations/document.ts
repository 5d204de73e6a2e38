import { LineCounter } from "yaml";
import { ExactNumber, type Json } from "../base/json.js";
import type { Path } from "./path.js";

/** One value of a file. A number that a double would print differently is an ExactNumber, in the file's spelling. */
export interface Document {
  value: Json;
  /** The line of the value at a path, or of the nearest one around it. */
  lineOf(path: Path): number;
}

export type SyntaxReport = (line: number, message: string) => void;

export interface ReadOptions {
  /** Stops at a declaration that is sure to be larger than this, before anything is built. */
  maxDeclarationBytes?: number;
  /** The length of the parts in which a long YAML list of declarations is read. */
  partCharacters?: number;
  /** Is told how many characters have been read. */
  onProgress?(read: number): void;
}

/** How many keys and list items fit into so many bytes of JSON. */
export function entriesWithin(bytes: number): number {
  return bytes / 2;
}

export function oversizeMessage(maxBytes: number): string {
  return `is past the limit of ${maxBytes} bytes for one declaration; shorten its lists or schemas`;
}

/** Gives the line of each offset in a text. */
export function countLines(text: string): LineCounter {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines.addNewLine(at + 1);
  return lines;
}

export function asWritten(number: number, source: string): number | ExactNumber {
  return String(number) === source ? number : new ExactNumber(source);
}
