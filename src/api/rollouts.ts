import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { GetRolloutRequest, RolloutSchema, SetRolloutRequest } from "../../gen/reach/v1/registry_pb.js";
import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { ManageParts } from "../registry/manage.js";
import { setRollout } from "../registry/rollout.js";
import { type RolloutReportParts, reportRollout } from "../reports/rollout.js";
import { toMs } from "./requests.js";

export async function showRollout(
  parts: RolloutReportParts,
  principal: Principal,
  { capability, window }: GetRolloutRequest,
): Promise<{ rollout: MessageInitShape<typeof RolloutSchema> }> {
  const { rollout, since, ...report } = await reportRollout(parts, principal, capability, toMs("window", window));
  const set = rollout && { version: rollout.version, setBy: rollout.by, setAt: timestampFromMs(rollout.at) };
  return { rollout: { ...report, ...set, capability, since: timestampFromMs(since) } };
}

export async function changeRollout(
  parts: ManageParts,
  principal: Principal,
  { capability, version, percent, clear, ifRevision }: SetRolloutRequest,
): Promise<object> {
  const share = version && percent !== undefined ? { version, percent } : undefined;
  if (clear ? version || percent !== undefined : !share)
    throw new Refusal("invalid_request", "Give both version and percent, or else only clear.");
  await setRollout(parts, principal, capability, share, ifRevision);
  return {};
}
