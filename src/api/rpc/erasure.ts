import { ErasureService } from "../../../gen/reach/v1/erasure_pb.js";
import { type ErasureParts, type ErasureRequest, erase } from "../../erasure/erase.js";
import { implement, type RpcMethod } from "./service.js";

export type ErasureServiceParts = ErasureParts;

export function erasureService(parts: ErasureServiceParts): RpcMethod[] {
  return implement(
    ErasureService,
    {
      erase: ({ target, confirm, cursor }, { principal }) =>
        erase(parts, principal, { by: target.case, value: target.value, confirm } as ErasureRequest, cursor),
    },
    { erase: { kind: "report" } },
  );
}
