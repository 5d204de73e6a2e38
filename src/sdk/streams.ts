import { Code, ConnectError } from "@connectrpc/connect";
import { pause } from "../base/time.js";
import type { Connection } from "./connection.js";
import { GapError } from "./errors.js";
import { classify, retryDelayMs } from "./failure.js";

/** The server sends a keep-alive every 15 seconds. */
const SILENCE_MS = 40_000;

/** Reads a server stream, and fails it when it falls silent. Time that the reader takes does not count. */
export async function* watchful<T>(
  open: (signal: AbortSignal) => AsyncIterable<T>,
  signal: AbortSignal,
): AsyncGenerator<T> {
  const stream = new AbortController();
  const stop = (): void => stream.abort();
  const arm = (): NodeJS.Timeout =>
    setTimeout(() => stream.abort(new ConnectError("the stream stopped responding", Code.Unavailable)), SILENCE_MS);
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);
  let timer = arm();
  try {
    for await (const message of open(stream.signal)) {
      clearTimeout(timer);
      yield message;
      timer = arm();
    }
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    stop();
  }
}

export interface FeedOptions {
  /** The cursor of the last item handled, or "0" for the oldest that is kept. By default the feed starts from now. */
  cursor?: string;
  /** Called when items after the cursor have aged out. Without it, a gap ends the feed with a GapError. */
  onGap?: () => void;
  /** Ends the feed quietly. */
  signal?: AbortSignal;
}

/** Items in commit order, each with its cursor. It resumes by itself, and holds the process open until it is closed. */
export interface Feed<T> extends AsyncIterable<T & { cursor: string }> {
  /** Resolves once the feed is open: nothing that happens afterwards is missed. */
  readonly ready: Promise<void>;
  /** Ends the feed quietly. An open feed keeps the process alive. */
  close(): void;
}

interface FeedSource<T, Message> {
  open(cursor: string, signal: AbortSignal): AsyncIterable<Message>;
  itemOf(message: Message): T | undefined;
}

export function openFeed<T, Message extends { cursor: string; gap: boolean }>(
  connection: Connection,
  source: FeedSource<T, Message>,
  options: FeedOptions,
): Feed<T> {
  const closed = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, closed.signal]) : closed.signal;
  const messages = resuming(connection, source, options.cursor ?? "", signal);
  const first = messages.next();
  const ready = first.then(() => {});
  // Whoever does not ask gets the same error from the iterator.
  ready.catch(() => {});

  async function* items(): AsyncGenerator<T & { cursor: string }> {
    let cursor = options.cursor ?? "";
    try {
      for (let next = await first; !next.done && !signal.aborted; next = await messages.next()) {
        if (next.value.gap) {
          if (!options.onGap) throw new GapError(cursor);
          options.onGap();
        }
        cursor = next.value.cursor || cursor;
        const item = source.itemOf(next.value);
        if (item !== undefined) yield { ...item, cursor };
      }
    } finally {
      closed.abort();
    }
  }
  const iterator = items();
  return { ready, close: () => closed.abort(), [Symbol.asyncIterator]: () => iterator };
}

async function* resuming<Message extends { cursor: string }>(
  connection: Connection,
  source: FeedSource<unknown, Message>,
  from: string,
  signal: AbortSignal,
): AsyncGenerator<Message> {
  let cursor = from;
  // A feed that never opened more likely has a wrong address than an outage, so only that one gives up.
  let giveUpAt = performance.now() + connection.retryForMs;
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      for await (const message of watchful((stream) => source.open(cursor, stream), signal)) {
        cursor = message.cursor || cursor;
        giveUpAt = Number.POSITIVE_INFINITY;
        failures = 0;
        yield message;
      }
      await pause(retryDelayMs(failures), signal);
    } catch (thrown) {
      if (signal.aborted) return;
      const { error, passing, doubtful } = classify(thrown, connection.url);
      if (!(passing || doubtful || error.reason === "rate_limited") || performance.now() >= giveUpAt) throw error;
      if (failures === 1) connection.logger.warn(`${error.message}; the stream will resume`);
      await pause(retryDelayMs(failures, error), signal);
    }
  }
}
