import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ContextService } from "../../../gen/reach/v1/context_pb.js";
import { stringifyJson } from "../../base/json.js";
import { readCallContext } from "../../calls/delivery/callbacks.js";
import { freeStorage, listStorage } from "../../calls/receipts/storage.js";
import type { Domain } from "../domain.js";
import { toMs } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export function contextService(domain: Domain): RpcMethod[] {
  return implement(
    ContextService,
    {
      async putContext({ sessionId, fieldsJson, baseRef, share, expiresIn }, { principal }) {
        domain.checkIntake();
        const snapshot = {
          sessionId,
          share,
          fieldsJson: fieldsJson || "{}",
          baseRef: baseRef || undefined,
          ttlMs: toMs("expires_in", expiresIn),
        };
        const { ref, expiresAt } = await domain.contexts.put(principal, snapshot);
        return { contextRef: ref, expiresAt: timestampFromMs(expiresAt) };
      },
      async getContext({ snapshot }, { principal }) {
        const { sessionId, fields } = await (snapshot.case === "callId"
          ? readCallContext(domain, principal, snapshot.value)
          : domain.contexts.readOwn(principal, snapshot.value ?? ""));
        return { sessionId, fieldsJson: stringifyJson(fields) };
      },
      async deleteContext({ snapshots }, { principal }) {
        const deleted = await (snapshots.case === "sessionId"
          ? domain.contexts.deleteAll(principal, snapshots.value)
          : domain.contexts.delete(principal, snapshots.value ?? ""));
        return { deleted: Number(deleted) };
      },
      listStorage: (_, { principal }) => listStorage(domain, principal),
      freeStorage: ({ agent }, { principal }) => freeStorage(domain, principal, agent),
    },
    { putContext: { kind: "work" }, getContext: { kind: "report" } },
  );
}
