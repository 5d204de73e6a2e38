import { AbortError } from "./errors.js";

/** Runs the caller's own function. It may be waiting for a person, and the caller's signal ends that wait too. */
export function unlessAborted<T>(work: () => T | Promise<T>, signal?: AbortSignal, requestId?: string): Promise<T> {
  let abort = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    abort = () => reject(Object.assign(new AbortError(signal?.reason), { requestId }));
  });
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  return Promise.race([aborted, (async () => work())()]).finally(() => signal?.removeEventListener("abort", abort));
}
