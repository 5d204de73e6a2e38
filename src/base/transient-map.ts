/**
 * A Map for entries that last as long as one request. V8 rebuilds a busy Map's table often, and each old table keeps its
 * entries and points to the next. That chain carries every value into the old generation, with all that it refers to,
 * where collecting it costs far more. Here the old tables hold only emptied boxes.
 */
export class TransientMap<Key, Value extends object> {
  readonly #boxes = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  get(key: Key): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#boxes.set(key, { value });
  }

  delete(key: Key): void {
    const box = this.#boxes.get(key);
    if (!box) return;
    box.value = undefined;
    this.#boxes.delete(key);
  }

  *values(): Generator<Value> {
    for (const { value } of this.#boxes.values()) yield value as Value;
  }
}
