import { DriverError } from "../driver.js";
import type { Connection } from "./connection.js";

// secure_delete overwrites a row when it is deleted, but not the copies that SQLite left behind when it moved the row
// between pages, nor what was deleted without that setting. VACUUM would, but it stops every write for as long as it
// takes to copy the file. So this zeroes the unused bytes of a few pages at a time, in an ordinary transaction.
// The layout is that of https://www.sqlite.org/fileformat2.html.

const PAGES_A_STEP = 128;
const PAGE = { indexInterior: 2, tableInterior: 5, indexLeaf: 10, tableLeaf: 13 } as const;
const TREE_PAGES: number[] = Object.values(PAGE);
/** An overflow page starts with a page number, which below this cannot pass for the first byte of a tree's page. */
const MOST_PAGES = 2 ** 25;
const LOCK_BYTE = 2 ** 30;

/** Wipes some pages from `first` on, and gives the next one, or `undefined` after the last. It needs a transaction. */
export function wipePages(db: Connection, first: number): number | undefined {
  const [count] = db.row<[number]>("pragma page_count", []) as [number];
  let reads = 0;
  function read(number: number): Buffer {
    reads++;
    return Buffer.from((db.row("select data from sqlite_dbpage where pgno = ?", [number]) as [Uint8Array])[0]);
  }
  function zero(number: number, page: Buffer, ranges: [start: number, end: number][]): void {
    const wiped = Buffer.from(page);
    for (const [start, end] of ranges) wiped.fill(0, start, end);
    if (!wiped.equals(page)) db.run("update sqlite_dbpage set data = ? where pgno = ?", [wiped, number]);
  }

  const header = read(1);
  const size = header.length;
  const hasOtherPages = header[20] !== 0 || header.readUInt32BE(52) !== 0;
  if (count >= MOST_PAGES || hasOtherPages)
    throw new DriverError(
      "refused",
      "ledger.db cannot be wiped: it is over 128 GiB, or another program has changed its layout",
    );

  /** For each free page, where its unused bytes start. */
  const free = new Map<number, number>();
  for (let trunk = header.readUInt32BE(32); trunk !== 0; ) {
    const page = read(trunk);
    const end = 8 + 4 * page.readUInt32BE(4);
    free.set(trunk, end);
    for (let at = 8; at < end; at += 4) {
      const leaf = page.readUInt32BE(at);
      if (leaf >= first && leaf < first + PAGES_A_STEP) free.set(leaf, 0);
    }
    trunk = page.readUInt32BE(0);
  }

  let number = first;
  for (reads = 0; number <= count && number < first + PAGES_A_STEP && reads < PAGES_A_STEP; number++) {
    // The first page holds only the schema.
    if (number === 1 || number === LOCK_BYTE / size + 1) continue;
    const page = read(number);
    if (free.has(number)) zero(number, page, [[free.get(number) as number, size]]);
    else if (TREE_PAGES.includes(page[0] as number)) {
      zero(number, page, unusedRanges(page));
      for (let { next, bytes } of overflows(page)) {
        for (; bytes > size - 4; bytes -= size - 4) next = read(next).readUInt32BE(0);
        zero(next, read(next), [[4 + bytes, size]]);
      }
    }
  }
  return number > count ? undefined : number;
}

const headerBytes = (page: Buffer): number => ((page[0] as number) < PAGE.indexLeaf ? 12 : 8);

/** The gap between a tree page's cell pointers and its cells, and the inside of each free block. */
function unusedRanges(page: Buffer): [number, number][] {
  const ranges: [number, number][] = [[headerBytes(page) + 2 * page.readUInt16BE(3), page.readUInt16BE(5) || 65_536]];
  for (let block = page.readUInt16BE(1); block !== 0; block = page.readUInt16BE(block))
    ranges.push([block + 4, block + page.readUInt16BE(block + 2)]);
  return ranges;
}

/** For each cell that does not fit its page: its first overflow page, and how many bytes lie from there on. */
function* overflows(page: Buffer): Generator<{ next: number; bytes: number }> {
  const [kind, size] = [page[0], page.length];
  if (kind === PAGE.tableInterior) return;
  const most = kind === PAGE.tableLeaf ? size - 35 : Math.floor(((size - 12) * 64) / 255) - 23;
  const least = Math.floor(((size - 12) * 32) / 255) - 23;
  for (let cell = 0; cell < page.readUInt16BE(3); cell++) {
    const start = page.readUInt16BE(headerBytes(page) + 2 * cell) + (kind === PAGE.indexInterior ? 4 : 0);
    const { value: bytes, end } = readVarint(page, start);
    if (bytes <= most) continue;
    const payloadAt = kind === PAGE.tableLeaf ? readVarint(page, end).end : end;
    const surplus = least + ((bytes - least) % (size - 4));
    const local = surplus <= most ? surplus : least;
    yield { next: page.readUInt32BE(payloadAt + local), bytes: bytes - local };
  }
}

/** The value is exact up to eight bytes, which any length fits in. */
function readVarint(page: Buffer, start: number): { value: number; end: number } {
  let value = 0;
  for (let at = start; ; at++) {
    const byte = page.readUInt8(at);
    value = value * 128 + (byte & 127);
    if (byte < 128 || at === start + 8) return { value, end: at + 1 };
  }
}
