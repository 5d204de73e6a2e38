import { getCall } from "./calls.js";
import type { Connection } from "./connection.js";
import { toReceipt } from "./decode.js";
import type { CallRef, RevealedCall } from "./types.js";
import { decodeValue } from "./values.js";

export async function revealCall(connection: Connection, ref: CallRef): Promise<RevealedCall> {
  const { callId } = await getCall(connection, ref, {});
  const { receipt, detail } = await connection.send((rpc, call) => rpc.invoke.revealCall({ callId }, call));
  const params = decodeValue(detail?.paramsJson || "{}") as RevealedCall["params"];
  return { receipt: toReceipt(receipt), intent: detail?.intent ?? "", params };
}
