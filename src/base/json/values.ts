/** Text that is already valid JSON, which `stringifyJson` prints as it is. */
export class JsonText {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }

  /** `JSON.stringify` cannot print raw text, so it is given a string, which at least keeps every digit. */
  toJSON(): string {
    if (isTryingNative) throw NEEDS_OWN_PRINTER;
    return this.text;
  }
}

/** Event streams and pipes carry one message a line. In valid JSON a line break is only ever white space. */
export function onOneLine(json: string): JsonText {
  return new JsonText(json.replace(/[\n\r]+/g, ""));
}

/** A number that a double would alter, such as a 19-digit id or `1.10`, kept as it was written. */
export class ExactNumber extends JsonText {}

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof JsonText);
}

/** An index so high that V8 keeps all of an object's numbered keys in a hash table from then on. */
const FAR_INDEX = 2 ** 30 - 1;

/** Sets a key that came from outside, which plain assignment cannot safely do. */
export function setMember(object: JsonObject, key: string, value: Json): void {
  if (key === "__proto__") {
    // Assigning to it would change the prototype.
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
    return;
  }
  if (key.length < 5 && key.charCodeAt(0) <= 0x39 && Number(key) > 9 && !(FAR_INDEX in object)) {
    // V8 would take 12 KB for the array behind {"1000":0}.
    object[FAR_INDEX] = 0;
    delete object[FAR_INDEX];
  }
  object[key] = value;
}

/** A copy of an object with each value converted. */
export function mapMembers<Value>(
  object: JsonObject,
  convert: (value: Json, key: string) => Value,
): Record<string, Value> {
  const copy: JsonObject = {};
  for (const key of Object.keys(object)) setMember(copy, key, convert(object[key] as Json, key) as Json);
  return copy as Record<string, Value>;
}

const NEEDS_OWN_PRINTER = new Error("the value holds JSON text");
let isTryingNative = false;

/** What `JSON.stringify` prints, or `undefined` as soon as it meets a JsonText. */
export function tryNativePrinter(value: unknown, indent: number | undefined): string | undefined {
  const wasTrying = isTryingNative;
  isTryingNative = true;
  try {
    return JSON.stringify(value, undefined, indent) ?? "null";
  } catch (error) {
    if (error === NEEDS_OWN_PRINTER) return undefined;
    throw error;
  } finally {
    isTryingNative = wasTrying;
  }
}
