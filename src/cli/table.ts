import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import stringWidth from "string-width";
import { neutralise, note, printLines } from "./output.js";

export type Cell = string | number | undefined;

const GAP = "  ";
const NARROWEST = 12;
/** Where nothing is cut, a wider cell runs over its column, so that it does not pad every other row. */
const WIDEST_ALIGNED = 100;
/** What one copies into the next command. A table's first column is one too, if it is a capability. */
const COPIED = /^((REQUEST )?ID|NAME|CANDIDATE|INSTANCE|PEER|TOKEN)$/;
/** The columns to go first on a narrow terminal. */
const SPARE = ["CREATED", "SINCE", "BASIS", "CALLER", "TIME"];

interface Column {
  at: number;
  title: string;
  width: number;
  /** The width that it may be cut to. */
  least: number;
  isCopied: boolean;
}

/** Aligns by the width on screen, where a Chinese character takes two columns, and fits a terminal that is `room` wide. */
export function formatTable(header: string[], rows: Cell[][], room = process.stdout.columns): string {
  const body = rows.map((row) => row.map(cellText));
  const lines = header.length > 0 ? [header.map(cellText), ...body] : body;
  const count = lines.reduce((most, cells) => Math.max(most, cells.length), 0);
  const all = Array.from({ length: count }, (_, at): Column => {
    const title = header[at] ?? "";
    const isMeasured = room || at < count - 1;
    const widths = isMeasured ? lines.map((cells) => stringWidth(cells[at] ?? "")) : [];
    const width = widths.reduce((most, one) => (room || one <= WIDEST_ALIGNED ? Math.max(most, one) : most), 0);
    const isCopied = COPIED.test(title) || (at === 0 && title === "CAPABILITY");
    // Part of a time or a number would read as another one.
    const isWhole = isCopied || body.every((cells) => /^(-$|\d[\d.:TZ-]*( of [\d.]+)?$)/.test(cells[at] ?? "-"));
    return { at, title, width, least: isWhole ? width : Math.min(width, NARROWEST), isCopied };
  });
  const shown = room ? fit(all, room) : all;
  const render = (cells: string[]): string[] =>
    shown.map(({ at, width }, place) => {
      const text = room ? cut(cells[at] ?? "", width) : (cells[at] ?? "");
      return place === shown.length - 1 ? text : text + " ".repeat(Math.max(0, width - stringWidth(text)));
    });
  return lines.map((cells) => render(cells).join(GAP).trimEnd()).join("\n");
}

/** Drops columns until the rest can fit, then cuts the widest. */
function fit(all: Column[], room: number): Column[] {
  const shown = new Set(all);
  const excess = (key: "width" | "least"): number =>
    [...shown].reduce((sum, column) => sum + column[key] + GAP.length, -GAP.length - room);
  const spare = SPARE.flatMap((title) => all.filter((column) => column.title === title));
  for (const column of [...spare, ...all.toReversed().sort((a, b) => b.least - a.least)]) {
    if (excess("least") > 0 && shown.size > 1 && !column.isCopied) shown.delete(column);
  }
  const wanted = new Map([...shown].map((column) => [column, column.width]));
  for (let most = room; most >= 0 && excess("width") > 0; most--) {
    for (const [column, width] of wanted) {
      if (excess("width") > 0) column.width = Math.max(column.least, Math.min(width, most));
    }
  }
  return [...shown];
}

/** Prints a table, or else the remark `empty`. */
export function printTable(header: string[], rows: Cell[][], empty = "Nothing to show."): void {
  if (rows.length === 0) {
    note(empty);
    return;
  }
  const table = formatTable(header, rows);
  printLines(table);
  const titles = table.slice(0, table.indexOf("\n")).split(/ {2,}/);
  if (titles.length < header.length) note("Some columns do not fit. Widen the terminal, or use --json or | less -S.");
}

/** Prints one thing's facts whole, leaving out the empty ones. */
export function printFacts(facts: Record<string, Cell>): void {
  const rows = Object.entries(facts).filter(([, value]) => value !== undefined && value !== "");
  printLines(formatTable([], rows, 0));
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

/** A success rate to a tenth, as the console shows it. Some calls are never rounded to none, nor nearly all to all. */
export function rateText(rate: number | undefined): string {
  if (rate === undefined) return "";
  const rounded = Number((rate * 100).toFixed(1));
  if (rounded === 0 && rate > 0) return "<0.1%";
  return rounded === 100 && rate < 1 ? ">99.9%" : `${rounded}%`;
}

/** In UTC, to the second. */
export function timeText(time: Timestamp | Date | undefined): string {
  if (!time) return "";
  return `${(time instanceof Date ? time : timestampDate(time)).toISOString().slice(0, 19)}Z`;
}
