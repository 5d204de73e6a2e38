import { timestampDate } from "@bufbuild/protobuf/wkt";
import { encodeArgument, encodeDuration, readArguments } from "./arguments.js";
import type { Connection } from "./connection.js";
import { parentCallId } from "./parent-call.js";
import { decodeObject } from "./values.js";

export interface Snapshot {
  /** The session that it belongs to. Each agent's sessions are its own. */
  sessionId: string;
  /** Each one replaces the field of the same name in `baseRef`. */
  fields: object;
  /** Whom it is about, for `erase`. Inside a handler it is the call's subject by default. */
  subject?: string;
  /** The fields that providers may read; patterns take `*`. None by default. */
  share?: string[];
  /** A snapshot of the same session to build on. */
  baseRef?: string;
  /** Such as "2h"; 24 hours by default, and at most 30 days unless the server allows more. */
  expiresIn?: string;
}

/** Snapshots that a call refers to by `contextRef` instead of carrying a copy. */
export interface ContextClient {
  /** Stores a snapshot, which never changes. Give its `contextRef` to a call. */
  put(snapshot: Snapshot): Promise<{ contextRef: string; expiresAt: Date | undefined }>;
  /** The fields of one of the agent's own snapshots, with its layers merged. */
  get(contextRef: string): Promise<Record<string, unknown>>;
  /** Deletes one of the agent's own snapshots. Those that build on it stay whole. False if it had already gone. */
  delete(contextRef: string): Promise<boolean>;
  /** Deletes every snapshot of one of the agent's sessions, and says how many there were. */
  deleteSession(sessionId: string): Promise<number>;
}

export function createContextClient(connection: Connection): ContextClient {
  async function deleteBy(by: "contextRef" | "sessionId", value: string): Promise<number> {
    const snapshots = { case: by, value };
    return (await connection.send((rpc, call) => rpc.context.deleteContext({ snapshots }, call))).deleted;
  }
  return {
    async put(snapshot) {
      const { fields, expiresIn, ...plain } = readArguments(snapshot, {
        sessionId: "id",
        fields: "object",
        subject: "text",
        share: "texts",
        baseRef: "text",
        expiresIn: "duration",
      });
      const message = {
        ...plain,
        parentCallId: parentCallId(connection),
        fieldsJson: encodeArgument("fields", fields),
        expiresIn: encodeDuration(expiresIn),
      };
      const { contextRef, expiresAt } = await connection.send((rpc, call) => rpc.context.putContext(message, call));
      return { contextRef, expiresAt: expiresAt && timestampDate(expiresAt) };
    },
    async get(value) {
      const { fieldsJson } = await connection.send((rpc, call) =>
        rpc.context.getContext({ snapshot: { case: "contextRef", value } }, call),
      );
      return decodeObject(fieldsJson);
    },
    delete: async (contextRef) => (await deleteBy("contextRef", contextRef)) > 0,
    deleteSession: (sessionId) => deleteBy("sessionId", sessionId),
  };
}
