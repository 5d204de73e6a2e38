import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ContextService } from "../../../gen/reach/v1/context_pb.js";
import { stringifyJson } from "../../base/json.js";
import { type CallbackParts, readCallContext } from "../../calls/delivery/callbacks.js";
import { findTies, type TieParts } from "../../calls/intake/ties.js";
import { freeStorage, listStorage, type StorageParts } from "../../calls/receipts/storage.js";
import type { Contexts } from "../../context/context.js";
import { toMs } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export type ContextServiceParts = CallbackParts &
  TieParts &
  StorageParts & {
    contexts: Contexts;
    /** Throws a Refusal while the server takes no new work, as when its disk is nearly full. */
    checkIntake: () => void;
  };

export function contextService(parts: ContextServiceParts): RpcMethod[] {
  return implement(
    ContextService,
    {
      async putContext({ sessionId, fieldsJson, baseRef, share, expiresIn, ...about }, { principal }) {
        parts.checkIntake();
        const snapshot = {
          sessionId,
          subject: (await findTies(parts, principal, about)).subject,
          share,
          fieldsJson: fieldsJson || "{}",
          baseRef: baseRef || undefined,
          ttlMs: toMs("expires_in", expiresIn),
        };
        const { ref, expiresAt } = await parts.contexts.put(principal, snapshot);
        return { contextRef: ref, expiresAt: timestampFromMs(expiresAt) };
      },
      async getContext({ snapshot }, { principal }) {
        const { sessionId, fields } = await (snapshot.case === "callId"
          ? readCallContext(parts, principal, snapshot.value)
          : parts.contexts.readOwn(principal, snapshot.value ?? ""));
        return { sessionId, fieldsJson: stringifyJson(fields) };
      },
      async deleteContext({ snapshots }, { principal }) {
        const deleted = await (snapshots.case === "sessionId"
          ? parts.contexts.deleteAll(principal, snapshots.value)
          : parts.contexts.delete(principal, snapshots.value ?? ""));
        return { deleted: Number(deleted) };
      },
      listStorage: (_, { principal }) => listStorage(parts, principal),
      freeStorage: ({ agent }, { principal }) => freeStorage(parts, principal, agent),
    },
    { putContext: { kind: "work" }, getContext: { kind: "report" } },
  );
}
