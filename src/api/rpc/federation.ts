import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  FederationService,
  type PeerReceiptSchema,
  type PeerSchema,
  PeerState,
} from "../../../gen/reach/v1/federation_pb.js";
import { CallStatus } from "../../../gen/reach/v1/invoke_pb.js";
import type { Keys } from "../../access/keys.js";
import type { Limits } from "../../base/limits.js";
import { receiptFields } from "../../calls/receipts/receipt-json.js";
import { cancelCall, getCall, type ReceiptParts } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { showExported } from "../../federation/exported.js";
import { addExport, type ExportParts, listExports, removeExport } from "../../federation/exports.js";
import { acceptInbound, type InboundCallParts } from "../../federation/inbound-calls.js";
import type { Peer, Peers } from "../../federation/peers.js";
import { networkId } from "../../federation/records.js";
import { signForPeer } from "../../federation/signed-receipts.js";
import type { Catalogue } from "../../registry/catalogue.js";
import { enumValue } from "../messages.js";
import { toMs, toWanted } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export type FederationServiceParts = ExportParts &
  InboundCallParts &
  ReceiptParts & {
    catalogue: Catalogue;
    limits: Limits;
    keys: Keys;
  };

function peerMessage({ state, since, ...peer }: Peer): MessageInitShape<typeof PeerSchema> {
  return {
    ...peer,
    state: enumValue(PeerState, state ?? "unspecified"),
    since: since === undefined ? undefined : timestampFromMs(since),
  };
}

function peerReceipt(call: ShownCall): MessageInitShape<typeof PeerReceiptSchema> {
  const { status, may_have_run, error, cost, progress } = receiptFields(call);
  return {
    status: enumValue(CallStatus, status),
    contentJson: status === "success" ? call.content : undefined,
    mayHaveRun: may_have_run,
    errorReason: error?.reason,
    cost,
    progress,
  };
}

export function federationService(parts: FederationServiceParts, peers: Peers): RpcMethod[] {
  const { catalogue, keys, limits } = parts;
  return implement(
    FederationService,
    {
      addPeer: async (request, { principal, signal }) => ({
        peer: peerMessage(await peers.add(principal, request, signal)),
      }),
      listPeers: async (_, { principal }) => ({ peers: (await peers.list(principal)).map(peerMessage) }),
      removePeer: async ({ name }, { principal }) => ({ imports: await peers.remove(principal, name) }),
      addExport: (request, { principal }) => addExport(parts, principal, request),
      listExports: async (_, { principal }) => ({ exports: await listExports(parts, principal) }),
      async removeExport({ peer, patterns }, { principal }) {
        await removeExport(parts, principal, peer, patterns);
        return {};
      },
      async getExported({ knownVersion }, { principal }) {
        return {
          ...(await showExported(catalogue, principal, knownVersion)),
          network: networkId(keys, principal.tenant),
        };
      },
      async sendCall(request, { principal, place, trace, signal }) {
        const { requestId, queue, depth } = request;
        const call = {
          ...toWanted({ ...request, domain: "", tags: [] }, limits),
          requestId,
          queue,
          depth,
          trace,
          sessionId: request.sessionId || undefined,
          contextJson: request.contextJson || undefined,
          expiresInMs: toMs("expires_in", request.expiresIn),
          waitForApproval: request.waitForApproval || undefined,
          waitMs: request.timeoutMs,
        };
        return { receipt: peerReceipt(await acceptInbound(parts, principal, call, () => signal, place)) };
      },
      async followCall({ requestId, timeoutMs: waitMs, cancel }, { principal, place, signal }) {
        const call = cancel
          ? (await cancelCall(parts, principal, { requestId }, place)).call
          : await getCall(parts, principal, { requestId }, { waitMs, admission: place, signal });
        return { receipt: peerReceipt(call) };
      },
      signCall: async (request, { principal }) => ({ signedReceipt: await signForPeer(parts, principal, request) }),
    },
    {
      getExported: { forPeers: true, kind: "work" },
      sendCall: { forPeers: true, kind: "call" },
      followCall: { forPeers: true, kind: "cancel" },
      signCall: { forPeers: true, kind: "report" },
    },
  );
}
