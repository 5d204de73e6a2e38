import { DriverError } from "../driver.js";
import { ChangedPages } from "./changed-pages.js";
import type { Connection } from "./connection.js";
import { isTreePage, type Range, readTreePage } from "./tree-page.js";

// secure_delete overwrites a row when it is deleted, but not the copies that SQLite left behind when it moved the row
// between pages, nor what was deleted without that setting. VACUUM would, but it stops every write for as long as it
// takes to copy the file. So this zeroes the unused bytes of a few pages at a time, in an ordinary transaction.
// The layout is that of https://www.sqlite.org/fileformat2.html.

const PAGES_A_STEP = 128;
/** An overflow page starts with a page number, which below this cannot pass for the first byte of a tree's page. */
const MOST_PAGES = 2 ** 25;
const LOCK_BYTE = 2 ** 30;
const ABANDONED_MS = 60_000;

interface Pass {
  log: ChangedPages;
  /** The pages before this one have been wiped. */
  reached: number;
  /** Those of them that have been written since. */
  changed: Set<number>;
  steppedAt: number;
}

/**
 * Goes through a database's pages while it is in use. When SQLite balances a tree it renumbers pages, unused bytes and
 * all, so one that was still to come can land among those that are done. Each step therefore also wipes what has changed.
 */
export class Wiper {
  #pass: Pass | undefined;

  constructor(
    private readonly db: Connection,
    private readonly file: string,
  ) {}

  /** Call it before each other write or checkpoint. */
  noteChanges(): void {
    const pass = this.#pass;
    if (!pass) return;
    if (performance.now() - pass.steppedAt > ABANDONED_MS) this.#endPass();
    else for (const number of pass.log.read()) if (number < pass.reached) pass.changed.add(number);
  }

  /** Wipes some pages from `first` on, and gives the next one, or `undefined` after the last. */
  step(first: number): number | undefined {
    const { pass, next } = this.db.transaction(() => {
      this.noteChanges();
      const pass = this.#pass ?? this.#startPass();
      // After a restart or a long pause nobody knows what has changed, so the wipe goes back to where this pass is.
      return { pass, next: wipePages(this.db, pass.changed, Math.min(first, pass.reached)) };
    });
    if (next === undefined) this.#endPass();
    else
      this.#pass = { ...pass, reached: Math.max(pass.reached, next), changed: new Set(), steppedAt: performance.now() };
    return next;
  }

  #startPass(): Pass {
    this.#pass = { log: new ChangedPages(this.file), reached: 1, changed: new Set(), steppedAt: performance.now() };
    this.#pass.log.read();
    return this.#pass;
  }

  #endPass(): void {
    this.#pass?.log.close();
    this.#pass = undefined;
  }
}

const refusal = (why: string): DriverError => new DriverError("refused", `ledger.db cannot be wiped: ${why}`);

function wipePages(db: Connection, changed: Set<number>, first: number): number | undefined {
  const [count] = db.row<[number]>("pragma page_count", []) as [number];
  let reads = 0;
  function read(number: number): Buffer {
    reads++;
    const row = db.row<[Uint8Array]>("select data from sqlite_dbpage where pgno = ?", [number]);
    if (!row) throw new RangeError(`it has no page ${number}`);
    return Buffer.from(row[0]);
  }
  function zero(number: number, page: Buffer, ranges: Range[]): void {
    const wiped = Buffer.from(page);
    for (const [start, end] of ranges) wiped.fill(0, start, end);
    if (!wiped.equals(page)) db.run("update sqlite_dbpage set data = ? where pgno = ?", [wiped, number]);
  }

  const header = read(1);
  const size = header.length;
  const hasOtherPages = header[20] !== 0 || header.readUInt32BE(52) !== 0;
  if (count >= MOST_PAGES || hasOtherPages)
    throw refusal("it is over 128 GiB, or another program has changed its layout");

  function wipe(number: number, freeFrom: number | undefined): void {
    // The first page holds only the schema.
    if (number === 1 || number === LOCK_BYTE / size + 1) return;
    const page = read(number);
    if (freeFrom !== undefined) zero(number, page, [[freeFrom, size]]);
    else if (isTreePage(page)) {
      const { unused, overflows } = readTreePage(page);
      zero(number, page, unused);
      for (let { next, bytes } of overflows) {
        for (; bytes > size - 4; bytes -= size - 4) next = read(next).readUInt32BE(0);
        const last = read(next);
        if (last.readUInt32BE(0) !== 0) throw new RangeError("a row does not end where it should");
        zero(next, last, [[4 + bytes, size]]);
      }
    }
  }

  try {
    const end = Math.min(first + PAGES_A_STEP, count + 1);
    const free = readFreeList(read, header, (number) => (number >= first && number < end) || changed.has(number));
    for (const number of changed) wipe(number, free.get(number));
    let number = first;
    for (reads = 0; number < end && reads < PAGES_A_STEP; number++) wipe(number, free.get(number));
    return number > count ? undefined : number;
  } catch (error) {
    throw error instanceof RangeError ? refusal("it is damaged. Restore a backup, and erase again") : error;
  }
}

/** For each free page that is wanted, where its unused bytes start. */
function readFreeList(
  read: (number: number) => Buffer,
  header: Buffer,
  isWanted: (number: number) => boolean,
): Map<number, number> {
  const free = new Map<number, number>();
  let left = header.readUInt32BE(36);
  for (let trunk = header.readUInt32BE(32); trunk !== 0 && left >= 0; ) {
    const page = read(trunk);
    const leaves = page.readUInt32BE(4);
    free.set(trunk, 8 + 4 * leaves);
    for (let at = 0; at < leaves; at++) {
      const leaf = page.readUInt32BE(8 + 4 * at);
      if (isWanted(leaf)) free.set(leaf, 0);
    }
    left -= 1 + leaves;
    trunk = page.readUInt32BE(0);
  }
  if (left !== 0) throw new RangeError("its free pages do not add up");
  return free;
}
