import { AsyncLocalStorage } from "node:async_hooks";
import type { Connection } from "./connection.js";

const handling = new AsyncLocalStorage<{ connection: Connection; callId: string | undefined }>();

/** Runs a handler so that the calls it makes name its call as their parent. */
export async function asParent<T>(connection: Connection, callId: string, handle: () => Promise<T>): Promise<T> {
  const parent: { connection: Connection; callId: string | undefined } = { connection, callId };
  try {
    return await handling.run(parent, handle);
  } finally {
    // Work that outlives the handler, such as a timer it set, has no running call to be the child of.
    parent.callId = undefined;
  }
}

/** The call being handled, if this connection's agent is the one that holds it. */
export function parentCallId(connection: Connection): string | undefined {
  const parent = handling.getStore();
  return parent?.connection.hasTokenOf(connection) ? parent.callId : undefined;
}
