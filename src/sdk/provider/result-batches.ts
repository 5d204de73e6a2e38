import type { MessageInitShape } from "@bufbuild/protobuf";
import type { CompleteRequestSchema, CompleteResponse } from "../../../gen/reach/v1/callback_pb.js";
import type { Connection, SendOptions } from "../connection.js";

const MAX_RESULTS = 64;
/** Larger results go alone, since a request costs little beside them. */
const MAX_CONTENT_LENGTH = 4096;

type Result = MessageInitShape<typeof CompleteRequestSchema>;
type Answer = (response: CompleteResponse | undefined) => void;

/** By the signal that ends them, which an instance's results share. */
const gathering = new WeakMap<AbortSignal, { results: Result[]; answers: Answer[] }>();

/**
 * Sends a result together with those that become ready in the same turn of the event loop. `undefined`: it has to be
 * sent alone, because there were no others or because something went wrong, which that send will then tell.
 */
export function sendWithOthers(
  connection: Connection,
  result: Result,
  options: SendOptions & { signal: AbortSignal },
): Promise<CompleteResponse | undefined> | undefined {
  if ((result.contentJson?.length ?? 0) > MAX_CONTENT_LENGTH) return undefined;
  const open = gathering.get(options.signal);
  const batch = open && open.results.length < MAX_RESULTS ? open : { results: [], answers: [] };
  if (batch !== open) {
    gathering.set(options.signal, batch);
    setImmediate(async () => {
      if (gathering.get(options.signal) === batch) gathering.delete(options.signal);
      const { results, answers } = batch;
      const sending =
        results.length > 1 && connection.send((rpc, call) => rpc.callback.completeMany({ results }, call), options);
      const answered = sending ? await sending.catch(() => undefined) : undefined;
      for (const [at, answer] of answers.entries()) answer(answered?.responses[at]);
    });
  }
  batch.results.push(result);
  return new Promise((resolve) => batch.answers.push(resolve));
}
