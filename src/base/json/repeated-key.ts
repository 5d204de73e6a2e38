/** Past this many keys, a set of them all costs more than sorting their hashes. */
const FEW = 1000;

/** Finds a repeated key in an object that is not being built. */
export class SeenKeys {
  private readonly few = new Set<string>();
  private readonly hashes: number[] = [];
  private readonly positions: number[] = [];

  /** False if the key is known at once to be a repeat. */
  add(key: string, position: number): boolean {
    this.hashes.push(hashOf(key));
    this.positions.push(position);
    return this.few.size === FEW || this.few.size < this.few.add(key).size;
  }

  /** The position of a repeat that `add` did not see. Only keys that share a hash are read again. */
  findRepeat(keyAt: (position: number) => string): number | undefined {
    if (this.hashes.length <= FEW) return undefined;
    const sorted = new Int32Array(this.hashes).sort();
    const shared = new Set<number>();
    for (let at = 1; at < sorted.length; at++) if (sorted[at] === sorted[at - 1]) shared.add(sorted[at] as number);
    const seen = new Set<string>();
    return this.positions.find(
      (position, at) => shared.has(this.hashes[at] as number) && seen.size === seen.add(keyAt(position)).size,
    );
  }
}

/** FNV-1a. */
function hashOf(key: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return hash;
}
