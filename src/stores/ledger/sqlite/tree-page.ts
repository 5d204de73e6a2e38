// The layout is that of https://www.sqlite.org/fileformat2.html#b_tree_pages, with no reserved bytes.

const PAGE = { indexInterior: 2, tableInterior: 5, indexLeaf: 10, tableLeaf: 13 } as const;
const TREE_PAGES: number[] = Object.values(PAGE);
const LEAST_CELL_BYTES = 4;

export type Range = [start: number, end: number];

/** The part of a cell that does not fit its page: its first overflow page, and how many bytes lie from there on. */
interface Overflow {
  next: number;
  bytes: number;
}

export const isTreePage = (page: Buffer): boolean => TREE_PAGES.includes(page[0] as number);

/**
 * Finds the gap before the cells, the inside of each free block, and the fragments. It throws a RangeError unless those
 * and the cells make up the page exactly, so that neither a damaged page nor a mistake here can pass data off as unused.
 */
export function readTreePage(page: Buffer): { unused: Range[]; overflows: Overflow[] } {
  const pointersAt = (page[0] as number) < PAGE.indexLeaf ? 12 : 8;
  const pointersEnd = pointersAt + 2 * page.readUInt16BE(3);
  const contentAt = page.readUInt16BE(5) || 65_536;
  const unused: Range[] = [[pointersEnd, contentAt]];
  const overflows: Overflow[] = [];
  const parts: Range[] = [[page.length, page.length]];
  for (let pointer = pointersAt; pointer < pointersEnd; pointer += 2) {
    const start = page.readUInt16BE(pointer);
    const { end, overflow } = readCell(page, start);
    parts.push([start, Math.max(end, start + LEAST_CELL_BYTES)]);
    if (overflow) overflows.push(overflow);
  }
  for (let block = page.readUInt16BE(1), least = contentAt; block !== 0; block = page.readUInt16BE(block)) {
    const end = block + page.readUInt16BE(block + 2);
    if (block < least || end < block + 4) throw new RangeError("its free blocks are out of order");
    parts.push([block, end]);
    unused.push([block + 4, end]);
    least = end;
  }

  let [at, fragmentBytes] = [contentAt, 0];
  for (const [start, end] of parts.sort(([a], [b]) => a - b)) {
    if (start < at) throw new RangeError("its cells overlap");
    if (start > at) unused.push([at, start]);
    fragmentBytes += start - at;
    at = end;
  }
  if (pointersEnd > contentAt || at !== page.length || fragmentBytes !== page[7])
    throw new RangeError("its bytes do not add up");
  return { unused, overflows };
}

function readCell(page: Buffer, start: number): { end: number; overflow?: Overflow } {
  const [kind, size] = [page[0] as number, page.length];
  const { value: bytes, end } = readVarint(page, kind < PAGE.indexLeaf ? start + 4 : start);
  // Here that number was the key, and there is no payload.
  if (kind === PAGE.tableInterior) return { end };
  const payloadAt = kind === PAGE.tableLeaf ? readVarint(page, end).end : end;
  const most = kind === PAGE.tableLeaf ? size - 35 : Math.floor(((size - 12) * 64) / 255) - 23;
  if (bytes <= most) return { end: payloadAt + bytes };
  const least = Math.floor(((size - 12) * 32) / 255) - 23;
  const surplus = least + ((bytes - least) % (size - 4));
  const local = surplus <= most ? surplus : least;
  return { end: payloadAt + local + 4, overflow: { next: page.readUInt32BE(payloadAt + local), bytes: bytes - local } };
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
