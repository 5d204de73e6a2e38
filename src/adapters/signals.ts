import type { DeliveryControl } from "./adapter.js";

/** Runs `action` when the signal aborts, or at once if it has. Call the result to stop listening. */
export function onAbort(signal: AbortSignal, action: () => void): () => void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action, { once: true });
  return () => signal.removeEventListener("abort", action);
}

/** Waits for work until the signal aborts. The work itself goes on, because others may be waiting for it too. */
export function until<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(stop);
  });
}

/** Runs `work` with one signal for the deadline, a cancel and `other`. AbortSignal.any leaks on Node 20. */
export async function withStop<T>(
  control: DeliveryControl,
  work: (stop: AbortSignal) => Promise<T>,
  other?: AbortSignal,
): Promise<T> {
  const stop = new AbortController();
  const listeners = [control.deadline, control.cancel, ...(other ? [other] : [])].map((signal) =>
    onAbort(signal, () => stop.abort()),
  );
  try {
    return await work(stop.signal);
  } finally {
    for (const unlisten of listeners) unlisten();
  }
}
