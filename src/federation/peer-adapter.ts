import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { FederationService, type PeerReceipt } from "../../gen/reach/v1/federation_pb.js";
import type { Keys } from "../access/keys.js";
import type { Adapter, Delivery, DeliveryControl, Failure, Outcome } from "../adapters/adapter.js";
import type { HttpClient } from "../adapters/http/client.js";
import { cancelUnconfirmed, misconfigured } from "../adapters/outcomes.js";
import { onAbort } from "../adapters/signals.js";
import { stringifyJson } from "../base/json.js";
import { backoffMs, pause } from "../base/time.js";
import type { FinalOutcome } from "../calls/delivery/results.js";
import { type Call, PRIORITY } from "../calls/model/call.js";
import type { PeerEndpoint } from "../declarations/types.js";
import type { Directory } from "../stores/directory.js";
import type { CallStore } from "../stores/ledger/ledger.js";
import { askPeer, type PeerAnswer } from "./peer-client.js";
import { outcomeOfReceipt, RECEIPT_BYTES } from "./peer-receipts.js";
import { PEER_KEY, type PeerRecord, readRecord } from "./records.js";

const MAX_WAIT_MS = 5000;

type Answer = PeerAnswer<{ receipt?: PeerReceipt }>;

export interface PeerAdapterParts {
  ledger: CallStore;
  directory: Directory;
  keys: Keys;
  /** Aborts when shutdown has waited long enough for running calls. */
  halted: AbortSignal;
}

/** Delivers the calls of imports. Its request_id at the peer is the call_id here, so sending again is always safe. */
export function createPeerAdapter(parts: PeerAdapterParts, http: HttpClient): Adapter<PeerEndpoint> {
  return {
    async deliver(endpoint, delivery, control) {
      const peer = readRecord<PeerRecord>(parts.directory, PEER_KEY.peer(delivery.tenant, endpoint.peer));
      if (!peer) return misconfigured(`The peer ${endpoint.peer} has been removed.`);
      const call = await parts.ledger.getCall({ callId: delivery.callId }).catch(() => undefined);
      if (!call)
        return { kind: "not_sent", reason: "store_unavailable", message: "The server could not read the call." };
      if (control.cancel.aborted) return { kind: "cancelled" };
      return new Crossing(parts, http, peer, endpoint, call, delivery, control).run();
    },
    async check({ peer: name }, { tenant, callId, cancelRequested, maxResultBytes }, signal) {
      const peer = readRecord<PeerRecord>(parts.directory, PEER_KEY.peer(tenant, name));
      if (!peer) return { kind: "none", why: `The peer ${name} has been removed.` };
      const request = { requestId: callId, cancel: cancelRequested };
      const options = { signal, maxBytes: maxResultBytes + RECEIPT_BYTES };
      const answer = await askPeer(http, peer, FederationService.method.followCall, request, options);
      // That the peer has no such call proves nothing: the send may still be on its way, or the receipt be gone.
      if (answer.kind !== "answer") return { kind: "none", why: answer.message };
      const { receipt } = answer.message;
      const outcome = receipt && outcomeOfReceipt(name, callId, receipt);
      return outcome ? { kind: "ended", ending: outcome } : { kind: "running" };
    },
    close: () => http.close(),
  };
}

/** One call on its way to a peer and back. */
class Crossing {
  /** `doubtful`: a send may have arrived, or may yet. */
  #state: "unsent" | "doubtful" | "accepted" = "unsent";
  #cancelTaken = false;
  readonly #waitMs: number;

  constructor(
    private readonly parts: PeerAdapterParts,
    private readonly http: HttpClient,
    private peer: PeerRecord,
    private readonly endpoint: PeerEndpoint,
    private readonly call: Call,
    private readonly delivery: Delivery,
    private readonly control: DeliveryControl,
  ) {
    this.#waitMs = Math.min(MAX_WAIT_MS, Math.floor(delivery.timeoutMs / 3));
  }

  async run(): Promise<Outcome> {
    // The request under way is left to hear the call's end. Should this cancel be lost, the next request repeats it.
    const unlisten = onAbort(this.control.cancel, () => void this.#follow());
    try {
      return await this.#cross();
    } finally {
      unlisten();
    }
  }

  async #cross(): Promise<Outcome> {
    const { deadline, cancel } = this.control;
    let trouble: Failure | undefined;
    for (let failures = 0; !deadline.aborted; ) {
      // Its token may have been replaced meanwhile.
      this.peer = readRecord(this.parts.directory, PEER_KEY.peer(this.peer.tenant, this.peer.name)) ?? this.peer;
      const askedAt = performance.now();
      const answer = await (this.#state === "accepted" || cancel.aborted ? this.#follow() : this.#send());
      const outcome =
        answer.kind === "answer" ? this.#afterReceipt(answer.message.receipt) : this.#afterFailure(answer);
      if (outcome) return outcome;
      trouble = answer.kind === "answer" ? undefined : answer;
      // Answers that come at once, whatever they say, must not make this spin.
      failures = performance.now() - askedAt < this.#waitMs / 2 ? failures + 1 : 0;
      if (failures > 1) await pause(backoffMs(failures - 1, 50, 1000), deadline);
    }
    if (this.#state === "unsent")
      return { kind: "not_sent", reason: "timeout", message: "The call was not sent in time." };
    // The peer carries on while this replica shuts down, and whichever replica asks it next collects the result.
    if (this.#state === "accepted" && this.parts.halted.aborted) return { kind: "accepted" };
    const message = `No result came by the deadline; Reach goes on asking the peer for it. ${trouble?.message ?? ""}`;
    return { kind: "unknown", reason: "timeout", message: message.trim() };
  }

  #afterReceipt(receipt: PeerReceipt | undefined): FinalOutcome | undefined {
    this.#state = "accepted";
    if (!receipt) return undefined;
    const outcome = outcomeOfReceipt(this.peer.name, this.call.callId, receipt);
    if (!outcome) {
      const { message, fraction } = receipt.progress ?? {};
      this.control.progress({
        message,
        fraction: fraction !== undefined && fraction >= 0 && fraction <= 1 ? fraction : undefined,
      });
      return undefined;
    }
    return outcome;
  }

  #afterFailure(answer: Exclude<Answer, { kind: "answer" }>): FinalOutcome | undefined {
    const { reason, message } = answer;
    if (answer.kind === "lost") {
      if (reason === "too_large") return { kind: "failed", reason, message };
      if (this.#state === "unsent") this.#state = "doubtful";
    } else if (answer.kind === "refused" && reason === "request_id_reused") {
      // Two sends met at the peer, and the other won.
      this.#state = "accepted";
    } else if (this.#state === "unsent") return { kind: "not_sent", permanent: !answer.transient, reason, message };
    else if (reason === "not_found" && this.control.cancel.aborted) return cancelUnconfirmed();
    else if (!answer.transient) return { kind: "unknown", reason, message };
    return undefined;
  }

  #send(): Promise<Answer> {
    const { call, delivery, parts } = this;
    const { context, sessionId } = delivery;
    const request = {
      requestId: call.callId,
      capability: this.endpoint.capability,
      intent: delivery.intent,
      paramsJson: stringifyJson(delivery.params),
      sessionId:
        sessionId && parts.keys.pseudonym(`session/${call.tenant}/${this.peer.name}/${call.caller}/${sessionId}`),
      contextJson: context && Object.keys(context).length > 0 ? stringifyJson(context) : undefined,
      queue: call.priority === PRIORITY.dispatch,
      expiresIn: durationFromMs(Math.max(1, Math.floor(call.expiresAt - parts.ledger.now()))),
      waitForApproval: call.terms.waitForApproval,
      timeoutMs: this.#waitMs,
      depth: (call.terms.depth ?? 0) + 1,
    };
    return askPeer(this.http, this.peer, FederationService.method.sendCall, request, this.#options());
  }

  async #follow(): Promise<Answer> {
    const cancel = this.control.cancel.aborted && !this.#cancelTaken;
    const request = { requestId: this.call.callId, timeoutMs: this.#waitMs, cancel };
    const answer = await askPeer(this.http, this.peer, FederationService.method.followCall, request, this.#options());
    if (cancel && answer.kind === "answer") this.#cancelTaken = true;
    return answer;
  }

  #options(): Parameters<typeof askPeer>[4] {
    const { maxResultBytes } = this.delivery;
    return {
      signal: this.control.deadline,
      waitMs: this.#waitMs,
      maxBytes: maxResultBytes + RECEIPT_BYTES,
      trace: this.delivery,
    };
  }
}
