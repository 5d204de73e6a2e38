import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import stringWidth from "string-width";
import { neutralise, note, print } from "./output.js";

export type Cell = string | number | undefined;

const GAP = "  ";
const NARROWEST = 24;

/** Aligns by the width on screen, where a Chinese character takes two columns. On a terminal the last column is cut. */
export function formatTable(header: string[], rows: Cell[][], columns = process.stdout.columns): string {
  const lines = [...(header.length > 0 ? [header] : []), ...rows].map((row) => row.map(cellText));
  const widths: number[] = [];
  for (const cells of lines) {
    for (const [at, cell] of cells.slice(0, -1).entries()) widths[at] = Math.max(widths[at] ?? 0, stringWidth(cell));
  }
  const used = widths.reduce((sum, width) => sum + width + GAP.length, 0);
  const room = columns ? Math.max(NARROWEST, columns - used) : Number.POSITIVE_INFINITY;
  const fit = (cell: string, at: number): string =>
    at < widths.length ? cell + " ".repeat((widths[at] ?? 0) - stringWidth(cell)) : cut(cell, room);
  return lines.map((cells) => cells.map(fit).join(GAP)).join("\n");
}

/** Prints a table, or else the remark `empty`. */
export function printTable(header: string[], rows: Cell[][], empty = "Nothing to show."): void {
  if (rows.length > 0) print(formatTable(header, rows));
  else note(empty);
}

/** Prints one thing's facts whole, leaving out the empty ones. */
export function printFacts(facts: Record<string, Cell>): void {
  const rows = Object.entries(facts).filter(([, value]) => value !== undefined && value !== "");
  print(formatTable([], rows, 0));
}

function cellText(cell: Cell): string {
  return neutralise(String(cell ?? "").replace(/[\t\r\n]+/g, " ")).trim() || "-";
}

function cut(text: string, room: number): string {
  if (text.length * 2 <= room) return text;
  let width = 0;
  let end = 0;
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    width += stringWidth(segment);
    if (width > room) return `${text.slice(0, end)}…`;
    if (width < room) end += segment.length;
  }
  return text;
}

export function percent(fraction: number): string {
  return `${Math.floor(fraction * 100)}%`;
}

/** In UTC, to the second. */
export function timeText(time: Timestamp | Date | undefined): string {
  if (!time) return "";
  return `${(time instanceof Date ? time : timestampDate(time)).toISOString().slice(0, 19)}Z`;
}
