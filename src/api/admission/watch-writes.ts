import type { HttpResponse } from "../http.js";

type Callback = (error?: Error | null) => void;
type Write = (chunk?: unknown, encoding?: unknown, callback?: unknown) => never;

const sizeOf = (chunk: unknown): number =>
  typeof chunk === "string" ? Buffer.byteLength(chunk) : chunk instanceof Uint8Array ? chunk.length : 0;

/**
 * Reports whatever any code writes to a response. What `onWrite` gives is passed to `onWritten` once the chunk has left
 * the process, except for the last chunk, which has left when the response closes.
 */
export function watchWrites(
  response: HttpResponse,
  onWrite: (bytes: number) => number,
  onWritten: (charged: number) => void,
): void {
  const [write, end] = [response.write as Write, response.end as Write];
  let ending = false;
  response.write = ((chunk, encoding, callback) => {
    // HTTP/2's `end` calls `write`.
    if (ending) return write.call(response, chunk, encoding, callback);
    const charged = onWrite(sizeOf(chunk));
    const [given, done] = typeof encoding === "function" ? [undefined, encoding] : [encoding, callback];
    return write.call(response, chunk, given, (error?: Error | null) => {
      onWritten(charged);
      (done as Callback | undefined)?.(error);
    });
  }) satisfies Write as never;
  response.end = ((chunk, encoding, callback) => {
    if (!ending) onWrite(sizeOf(chunk));
    ending = true;
    return end.call(response, chunk, encoding, callback);
  }) satisfies Write as never;
}
