import { closeSync, openSync, readSync } from "node:fs";

// The layout is that of https://www.sqlite.org/fileformat2.html#the_write_ahead_log.
const LOG_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;

/** Reads from a database's write-ahead log which pages have been written. */
export class ChangedPages {
  readonly #log: number;
  #salt = Buffer.alloc(0);
  #position = LOG_HEADER_BYTES;

  constructor(databaseFile: string) {
    // SQLite holds no lock on this file, so closing it releases none.
    this.#log = openSync(`${databaseFile}-wal`, "r");
  }

  /** Gives the pages written since the last call. Any write or checkpoint may start the log anew, so call it before each. */
  read(): number[] {
    const header = Buffer.alloc(LOG_HEADER_BYTES);
    if (readSync(this.#log, header, 0, header.length, 0) < header.length) return [];
    const salt = header.subarray(16, 24);
    if (!salt.equals(this.#salt)) [this.#salt, this.#position] = [salt, LOG_HEADER_BYTES];

    const pages: number[] = [];
    const frame = Buffer.alloc(FRAME_HEADER_BYTES);
    for (let at = this.#position; readSync(this.#log, frame, 0, frame.length, at) === frame.length; ) {
      if (!frame.subarray(8, 16).equals(salt)) break;
      pages.push(frame.readUInt32BE(0));
      at += FRAME_HEADER_BYTES + header.readUInt32BE(8);
      // Frames after the last commit were rolled back, and the next transaction writes over them.
      if (frame.readUInt32BE(4) !== 0) this.#position = at;
    }
    return pages;
  }

  close(): void {
    closeSync(this.#log);
  }
}
