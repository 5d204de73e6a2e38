import { randomFillSync } from "node:crypto";

// The uuid package asks the system for random bytes once for each id, which is most of what an id costs.

const RANDOM_BYTES = 8;
const LAST_COUNT = 0xfff;
const random = Buffer.alloc(RANDOM_BYTES * 512);
let used = random.length;
let lastMs = 0;
let count = 0;
let prefix = "";

/** A UUID of version 7, with a counter (RFC 9562). Ids rise, so that the Ledger's index grows at its end. */
export function newCallId(): string {
  const now = Date.now();
  if (now > lastMs || ++count > LAST_COUNT) {
    lastMs = Math.max(now, lastMs + 1);
    count = 0;
    const time = lastMs.toString(16).padStart(12, "0");
    prefix = `${time.slice(0, 8)}-${time.slice(8)}-`;
  }
  if (used === random.length) {
    randomFillSync(random);
    used = 0;
  }
  random[used] = 0x80 | ((random[used] as number) & 0x3f);
  const hex = random.toString("hex", used, used + RANDOM_BYTES);
  used += RANDOM_BYTES;
  return `${prefix}${(0x7000 | count).toString(16)}-${hex.slice(0, 4)}-${hex.slice(4)}`;
}
