import type { Readable } from "node:stream";

/** The lines of a stream. Unlike node:readline it splits only at a line feed, and refuses a line with no end. */
export async function* linesOf(stream: Readable, maxLength = Number.POSITIVE_INFINITY): AsyncGenerator<string, void> {
  let partial = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const parts = (chunk as string).split("\n");
    const rest = parts.pop();
    for (const part of parts) {
      yield partial + part;
      partial = "";
    }
    partial += rest;
    if (partial.length > maxLength) throw new Error(`it wrote a message of more than ${maxLength} characters`);
  }
}
