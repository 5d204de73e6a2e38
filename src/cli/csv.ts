import { printInTurn } from "./output.js";

/** A cell that a spreadsheet would read as a formula gets an apostrophe in front, and stays text. */
function csvCell(value: unknown): string {
  const text = String(value ?? "").replace(/[\t\r\n]+/g, " ");
  return `"${text.replace(/^(?=\s*[=+\-@＝＋－＠])/, "'").replaceAll('"', '""')}"`;
}

/** Prints CSV that is safe to open in a spreadsheet, with the byte-order mark that Excel needs to read UTF-8. */
export async function printCsv<T>(
  columns: string[],
  items: AsyncIterable<T> | Iterable<T>,
  recordOf: (item: T) => Record<string, unknown>,
): Promise<void> {
  await printInTurn(`\ufeff${columns.join(",")}`);
  for await (const item of items) {
    const record = recordOf(item);
    await printInTurn(columns.map((column) => csvCell(record[column])).join(","));
  }
}
