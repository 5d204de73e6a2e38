import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type {
  EndSignInsRequest,
  ListSignInsRequest,
  ListSignInsResponseSchema,
  SignInSchema,
} from "../../../gen/reach/v1/admin_pb.js";
import type { Principal } from "../../access/principal.js";
import type { SignInRecord } from "../../access/sign-ins/records.js";
import { clientNameOf, type SignIns, type WhichSignIns } from "../../access/sign-ins/sign-ins.js";

const MOST_LISTED = 1000;

export async function listSignIns(
  signIns: SignIns,
  principal: Principal,
  { agent, search }: ListSignInsRequest,
): Promise<MessageInitShape<typeof ListSignInsResponseSchema>> {
  const wanted = search.toLowerCase();
  const found = (await signIns.list(principal, agent))
    .map((record) => signInMessage(record, principal))
    .filter((one) => `${one.agent} ${one.displayName} ${one.client}`.toLowerCase().includes(wanted));
  return { signIns: found.slice(0, MOST_LISTED), total: found.length };
}

export function whichSignIns({ signIns }: EndSignInsRequest): WhichSignIns {
  if (signIns.case === "id") return { id: signIns.value };
  return signIns.case === "agent" ? { agent: signIns.value } : "current";
}

function signInMessage(record: SignInRecord, asker: Principal): MessageInitShape<typeof SignInSchema> {
  const { id, agent, identity, grant, createdAt, renewedAt = createdAt, expiresAt } = record;
  return {
    id,
    agent,
    displayName: ("issuer" in identity && identity.displayName) || "",
    kind: grant ? (grant.mcpOnly ? "mcp" : "cli") : "console",
    client: clientNameOf(record),
    createdAt: timestampFromMs(createdAt),
    renewedAt: timestampFromMs(renewedAt),
    expiresAt: timestampFromMs(expiresAt),
    current: id === asker.signIn,
  };
}
