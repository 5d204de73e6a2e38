import type { Readable } from "node:stream";
import { Buckets } from "../access/rate-limit.js";

const BYTES_PER_SECOND = 32 * 1024 * 1024;
const AT_ONCE_BYTES = 1024 * 1024;
const pace = new Buckets();

/**
 * Reads the rest of a refused body and drops it, since many clients read no answer until they have sent it all. All such
 * bodies together are read at a bounded rate, because reading costs the main thread time that is charged to nobody.
 */
export function discardBody(request: Readable): void {
  if (request.readableEnded || request.listeners("data").includes(drop)) return;
  request.on("data", drop).resume();
}

function drop(this: Readable, chunk: Buffer): void {
  pace.spend("", chunk.length, BYTES_PER_SECOND, AT_ONCE_BYTES);
  const waitMs = pace.waitMs("", BYTES_PER_SECOND, AT_ONCE_BYTES);
  if (waitMs === 0) return;
  this.pause();
  setTimeout(() => this.resume(), waitMs).unref();
}
