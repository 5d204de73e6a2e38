import { LRUCache } from "lru-cache";
import { FederationService } from "../../gen/reach/v1/federation_pb.js";
import type { HttpClient } from "../adapters/http/client.js";
import type { Limits } from "../base/limits.js";
import { type CallbackParts, reportResult } from "../calls/delivery/callbacks.js";
import type { Call } from "../calls/model/call.js";
import type { CallHistory, CallStore } from "../stores/ledger/ledger.js";
import { askPeer } from "./peer-client.js";
import { outcomeOfReceipt, RECEIPT_BYTES } from "./peer-receipts.js";
import { importerOf, type PeerRecord } from "./records.js";

const PAGE = 200;
const MAX_GAP_MS = 10 * 60_000;

export type LateResultsParts = CallbackParts & {
  ledger: CallStore & CallHistory;
  limits: Limits;
};

/** Asks one peer about the calls that no attempt follows any more. It works from the Ledger, so any replica can. */
export class LateResults {
  readonly #askedAt = new LRUCache<string, number>({ max: 20_000 });
  /** Each turn reads the newest page, and one more in rotation. */
  readonly #cursors = new Map<Call["status"], number | undefined>();

  constructor(
    private readonly parts: LateResultsParts,
    private readonly http: HttpClient,
  ) {}

  async collect(peer: PeerRecord, signal: AbortSignal): Promise<void> {
    const { parts } = this;
    // A running call whose deadline is its expiry was left to the peer by a replica that shut down.
    const left = (await this.#list(peer, "running")).filter(({ deadline, expiresAt }) => deadline === expiresAt);
    for (const call of [...left, ...(await this.#list(peer, "unknown")).filter((one) => this.#isDue(one))]) {
      const request = { requestId: call.callId, cancel: call.cancelRequested };
      const options = { signal, maxBytes: parts.limits.payload_bytes + RECEIPT_BYTES };
      const answer = await askPeer(this.http, peer, FederationService.method.followCall, request, options);
      // A call that the peer does not have stays unknown: its send may still be on the way, or its receipt be gone.
      if (answer.kind !== "answer" && answer.reason !== "not_found" && answer.reason !== "too_large") return;
      this.#askedAt.set(call.callId, performance.now());
      const receipt = answer.kind === "answer" ? answer.message.receipt : undefined;
      const outcome = receipt && outcomeOfReceipt(peer.name, call.callId, receipt);
      if (outcome && outcome.kind !== call.status) await reportResult(parts, call, call.attempt, outcome);
    }
  }

  /** The longer a call has been unknown, the more rarely it is asked about. */
  #isDue({ callId, endedAt = 0 }: Call): boolean {
    const gapMs = Math.min(MAX_GAP_MS, (this.parts.ledger.now() - endedAt) / 10);
    return performance.now() - (this.#askedAt.get(callId) ?? Number.NEGATIVE_INFINITY) >= gapMs;
  }

  async #list({ tenant, name }: PeerRecord, status: Call["status"]): Promise<Call[]> {
    const read = (before?: number) => this.parts.ledger.listCalls({ tenant, status, before, limit: PAGE });
    const newest = await read();
    const older = newest.length === PAGE ? await read(this.#cursors.get(status) ?? newest.at(-1)?.seq) : [];
    this.#cursors.set(status, older.length === PAGE ? older.at(-1)?.seq : undefined);
    return [...newest, ...older].filter(({ plan }) => plan?.provider === importerOf(name));
  }
}
