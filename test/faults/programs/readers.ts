import { setTimeout as sleep } from "node:timers/promises";
import { CallStatus } from "../../../dist/gen/reach/v1/invoke_pb.js";
import type { ReachClient } from "../../../dist/src/sdk/index.js";
import { type Entry, followLog, openLog } from "../history.js";
import { NEWS } from "../workload.js";

/** How long a reader stays with one replica. */
const STAY_MS = 1000;

interface Reader {
  by: string;
  replicas(turn: number): ReachClient;
  file: string;
}

export function watchReceipts({ caller, ...reader }: Reader & { caller: string }): void {
  void readForEver(
    reader,
    { kind: "reading", by: reader.by, stream: "receipts", caller },
    ({ rpc }, cursor, signal) => rpc.callback.watchReceipts({ cursor, wholeTenant: caller === "" }, { signal }),
    ({ receipt, cursor }) =>
      receipt && {
        kind: "watched",
        by: reader.by,
        cursor: Number(cursor),
        callId: receipt.callId,
        status: CallStatus[receipt.status].toLowerCase(),
        mayHaveRun: receipt.mayHaveRun,
        reason: receipt.error?.reason,
        content: receipt.contentJson,
      },
  );
}

export function subscribe(reader: Reader): void {
  void readForEver(
    reader,
    { kind: "reading", by: reader.by, stream: "events" },
    ({ rpc }, cursor, signal) => rpc.event.subscribe({ capability: NEWS.name, cursor }, { signal }),
    ({ event, cursor }) => event && { kind: "received", by: reader.by, id: event.eventId, cursor: Number(cursor) },
  );
}

/** Moves from replica to replica with the last cursor, a keep-alive's too. After a kill its log has the cursor. */
async function readForEver<Message extends { cursor: string }>(
  { replicas, file }: Reader,
  opening: Entry,
  open: (client: ReachClient, cursor: string, signal: AbortSignal) => AsyncIterable<Message>,
  entryOf: (message: Message) => Entry | undefined,
): Promise<never> {
  const log = openLog(file);
  let cursor = String(followLog(file)().findLast((entry) => "cursor" in entry)?.cursor ?? 0);
  log(opening);
  for (let turn = 0; ; turn++) {
    const leave = new AbortController();
    const timer = setTimeout(() => leave.abort(), STAY_MS);
    try {
      for await (const message of open(replicas(turn), cursor, leave.signal)) {
        const entry = entryOf(message);
        if (entry) log(entry);
        cursor = message.cursor || cursor;
      }
    } catch {
      // Whatever ended the stream, the next replica takes it up.
    }
    clearTimeout(timer);
    if (!leave.signal.aborted) await sleep(100);
  }
}
