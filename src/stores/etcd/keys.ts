export interface KeyRange {
  key: Buffer;
  range_end: Buffer;
}

/** Where things are in etcd. */
export class Keys {
  /** Everything of this Reach. */
  readonly all: KeyRange;
  readonly entries: KeyRange;
  /** Every write also puts a random id here, so one small read tells whether anything was written. */
  readonly head: Buffer;

  constructor(prefix: string) {
    const folder = prefix.replace(/\/$/, "");
    this.all = under(folder);
    this.entries = under(`${folder}/entries`);
    this.head = Buffer.from(`${folder}/head`);
  }

  encode(key: string): Buffer {
    return Buffer.concat([this.entries.key, Buffer.from(key)]);
  }

  /** Undefined for a key that is no entry. */
  decode(stored: Buffer): string | undefined {
    const { length } = this.entries.key;
    return stored.subarray(0, length).equals(this.entries.key) ? stored.toString("utf8", length) : undefined;
  }
}

function under(folder: string): KeyRange {
  // "0" is the character after "/".
  return { key: Buffer.from(`${folder}/`), range_end: Buffer.from(`${folder}0`) };
}
