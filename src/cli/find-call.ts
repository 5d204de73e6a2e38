import { UserError } from "../base/errors.js";
import type { ReachClient } from "../sdk/client.js";
import { RefusedError } from "../sdk/errors.js";

/** The call id for what a person pasted: a call id, a request id of their own, or (for an admin) anyone's. */
export async function findCall(reach: ReachClient, id: string): Promise<string | undefined> {
  for (const ref of [{ callId: id }, id]) {
    try {
      return (await reach.getCall(ref)).callId;
    } catch (error) {
      if (!(error instanceof RefusedError && error.reason === "not_found")) throw error;
    }
  }
  const { receipts } = await reach.connection.send((rpc, call) => rpc.invoke.listCalls({ requestId: id }, call));
  if (receipts.length <= 1) return receipts[0]?.callId;
  const choices = receipts.map(({ callId, caller }) => `${callId} (${caller})`).join(", ");
  throw new UserError(`Several agents used the request id ${id}; give one of these call ids: ${choices}`);
}
