import { policyAsksApproval } from "../../access/approval-rules.js";
import { checkArgumentRules } from "../../access/argument-rules.js";
import type { Authenticator } from "../../access/authenticator.js";
import { newApprovalId } from "../../access/consent.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import type { Contexts } from "../../context/context.js";
import { type Capability, type Catalogue, mayCall, type Target } from "../../registry/catalogue.js";
import type { Directory } from "../../stores/directory.js";
import type {
  CallStore,
  QueuedCall,
  QueuePosition,
  QueueStore,
  Slot,
  WantedStart,
} from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { callersAbove, needsApproval } from "../intake/approval.js";
import { approvedTerms, extendPayload, readContextToApprove } from "../intake/approval-scope.js";
import { keepsApproval, type OfferFit, requireFit } from "../intake/fit.js";
import { checkUnmaskedParams } from "../intake/unmasked.js";
import type { Call } from "../model/call.js";
import { hasRoom, type SlotPool, takeSlot } from "../model/slot-pool.js";
import type { CallError } from "../model/states.js";
import { drawTargets } from "../versions/draw.js";
import { eligibleFits, isRolledBack } from "../versions/eligible.js";
import { CONTEXT_EXPIRED, GRACE_MS, mayServe, payloadOf, planFor, type StartedAttempt, unreached } from "./attempt.js";
import type { AttemptSender } from "./attempt-sender.js";
import { cheapest, type Health } from "./health.js";
import { type LoadedCall, QueueLoader, type QueueLoaderParts } from "./queue-loader.js";
import { countTransition } from "./results.js";

const MAX_WAIT_MS = 1000;
/** A search past the head starts over after this many times the work that it took, to find calls that have come between. */
const RESCAN_FACTOR = 10;

export const REVOKED: CallError = {
  reason: "revoked",
  message: "The caller lost its right to the capability while the call was queued.",
};

const UNAPPROVED: CallError = {
  reason: "ticket_required",
  message: "The call came to need an approval while it was queued. Send it again with a new request_id.",
};

/** A capability that has queued calls. */
interface Queue {
  tenant: string;
  name: string;
  pumping: Promise<void> | undefined;
  /** Something changed during the present round. */
  again: boolean;
  /** Its calls wait for a slot. */
  blocked: boolean;
  /** The holders of the instances that could serve it from this replica. */
  instances: string[];
  needsMemory: boolean;
  timer: NodeJS.Timeout | undefined;
  loader: QueueLoader;
  /** How far the search has come past a head that only absent or busy offers can serve. */
  search?: { after: QueuePosition; spentMs: number; restartAt?: number };
}

interface Opening {
  target: Target;
  slot: Slot;
  pools: SlotPool[];
}

export type DispatcherParts = QueueLoaderParts & {
  ledger: CallStore & QueueStore;
  directory: Directory;
  catalogue: Catalogue;
  contexts: Contexts;
  rights: Rights;
  authenticator: Authenticator;
  health: Health;
  metrics: Metrics;
  log: Logger;
};

/** With no caller, whether there is room for one that holds nothing. */
function isOpen({ pools }: Opening, caller = ""): boolean {
  return pools.every((pool) => hasRoom(pool, caller));
}

/** Moves queued calls to the targets that this replica can reach. Every replica runs one; the Ledger settles races. */
export class Dispatcher {
  readonly #queues = new Map<string, Queue>();
  #stopped = false;

  constructor(
    private readonly parts: DispatcherParts,
    private readonly sender: AttemptSender,
  ) {
    parts.ledger.signals.on("queued/", (key) => this.wake(...(key.split("/").slice(1) as [string, string])));
    // The Ledger signals a queue when one of its own calls ends. Another's end can only free an instance, or memory.
    parts.ledger.signals.on("freed/", (key) => {
      const holder = key.slice("freed/".length);
      for (const queue of this.#queues.values()) {
        const waitsForIt = queue.instances.includes(holder) && (queue.blocked || queue.pumping);
        if (waitsForIt || queue.needsMemory) this.#pump(queue);
      }
    });
    sender.receivers.onConnect(() => {
      for (const queue of this.#queues.values()) this.#pump(queue);
    });
    parts.catalogue.onChange((tenant, name) => {
      if (this.#queues.has(`${tenant}/${name}`)) this.wake(tenant, name);
    });
  }

  wake(tenant: string, name: string): void {
    const key = `${tenant}/${name}`;
    const queue = this.#queues.get(key) ?? {
      tenant,
      name,
      pumping: undefined,
      again: false,
      blocked: false,
      instances: [],
      needsMemory: false,
      timer: undefined,
      loader: new QueueLoader(this.parts, tenant),
    };
    this.#queues.set(key, queue);
    this.#pump(queue);
  }

  /** Takes the Ledger's list of queues, which makes up for any lost signal and forgets those that others emptied. */
  reconcile(queues: { tenant: string; capability: string }[]): void {
    const listed = new Set(queues.map(({ tenant, capability }) => `${tenant}/${capability}`));
    for (const [key, queue] of this.#queues)
      if (!listed.has(key) && !queue.pumping && !queue.timer) this.#queues.delete(key);
    for (const { tenant, capability } of queues) this.wake(tenant, capability);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#queues.values()].map((queue) => queue.pumping));
  }

  #pump(queue: Queue): void {
    queue.again = true;
    queue.pumping ??= (async () => {
      // Signals come in bunches; one round serves them all.
      await undefined;
      while (queue.again && !this.#stopped) {
        queue.again = false;
        try {
          await this.#round(queue);
        } catch (err) {
          if (!(err instanceof Refusal))
            this.parts.log.error({ err, capability: queue.name }, "the queue could not be served");
          break;
        }
      }
      queue.pumping = undefined;
    })();
  }

  async #round(queue: Queue): Promise<void> {
    const { catalogue, health, ledger, authenticator } = this.parts;
    const { tenant, name } = queue;
    const targetsNow = (): Target[] => {
      const capability = catalogue.get(tenant, name);
      return capability && authenticator.isFresh() && !this.#stopped
        ? health.usable(catalogue.targets(capability))
        : [];
    };
    const openings = targetsNow().flatMap((target) => {
      const slot = this.sender.receivers.slotOf(target);
      return slot ? { target, slot, pools: [] as SlotPool[] } : [];
    });
    queue.blocked = false;
    queue.needsMemory = false;
    queue.instances = openings.flatMap(({ target, slot }) => (target.endpoint ? [] : slot.holder));
    if (openings.length === 0) return;

    const slots = openings.map(({ slot }) => slot);
    const outOfMemory = queue.loader.waitingCallers();
    queue.needsMemory = outOfMemory.length > 0;
    const barred = openings.map(({ target }) => [...outOfMemory, ...health.pausedCallers(target)]);
    const head = await ledger.readQueueHead({ tenant, capability: name, slots, barred });
    for (const [index, opening] of openings.entries()) opening.pools = head.pools[index] ?? [];
    queue.blocked = head.blocked;
    if (head.waitMs !== undefined) {
      clearTimeout(queue.timer);
      queue.timer = setTimeout(
        () => {
          queue.timer = undefined;
          this.#pump(queue);
        },
        Math.min(head.waitMs, MAX_WAIT_MS),
      ).unref();
    }
    const passed = await this.#placeAll(queue, head.calls, targetsNow, openings);
    if (!passed || !openings.some((opening) => isOpen(opening))) {
      // Slots that are all taken say nothing of the head.
      if (!passed && head.calls.length > 0) queue.search = undefined;
      return;
    }

    const started = performance.now();
    if (!queue.search || started > (queue.search.restartAt ?? started)) queue.search = { after: passed, spentMs: 0 };
    const { search } = queue;
    const rest = await ledger.readQueueHead({ tenant, capability: name, slots, barred, after: search.after });
    const further = await this.#placeAll(queue, rest.calls, targetsNow, openings);
    search.after = further ?? search.after;
    search.spentMs += performance.now() - started;
    if (further) queue.again = true;
    else if (rest.calls.length === 0) search.restartAt ??= started + RESCAN_FACTOR * search.spentMs;
  }

  /** Gives the place of the last call that had to stay although there was room. */
  async #placeAll(
    queue: Queue,
    calls: QueuedCall[],
    targetsNow: () => Target[],
    openings: Opening[],
  ): Promise<QueuePosition | undefined> {
    const { loaded, stale } = await queue.loader.load(calls);
    queue.again ||= stale;
    const capability = this.parts.catalogue.get(queue.tenant, queue.name);
    const tried: QueuePosition[] = [];
    const placing: Promise<boolean>[] = [];
    for (const one of loaded) {
      if (capability && openings.some((opening) => isOpen(opening, one.call.caller))) {
        tried.push(one.call);
        placing.push(this.#place(one, capability, targetsNow(), openings));
      }
    }
    // Every write must settle before the next round, or a late release could undo that round's claim.
    const moves = await Promise.allSettled(placing);
    for (const { free, delivering } of loaded) if (!delivering) free();
    let passed: QueuePosition | undefined;
    for (const [index, move] of moves.entries()) {
      if (move.status === "rejected") throw move.reason;
      const { priority, turn, seq } = tried[index] as QueuePosition;
      if (move.value) queue.again = true;
      else passed = { priority, turn, seq };
    }
    return passed;
  }

  /** Checks a queued call as if it were new, then starts or fails it. False if it must stay where it is. */
  async #place(loaded: LoadedCall, capability: Capability, live: Target[], openings: Opening[]): Promise<boolean> {
    const { health, rights } = this.parts;
    const { call } = loaded;
    const caller = rights.resolve(call.identity);
    if (!caller || !mayCall(caller, capability)) return this.#drop(call, REVOKED);
    const policy = rights.policy(call.tenant);
    const payload = payloadOf(call);
    const { ticket, waitForApproval } = call.terms;
    let fits: OfferFit[];
    try {
      fits = requireFit(capability, policy, payload).filter(
        (fit) => mayServe(fit.offer, call) && keepsApproval(fit, call.terms),
      );
      for (const { params } of fits) checkArgumentRules(policy, caller, capability.name, params);
      checkUnmaskedParams(policy, capability, fits, payload.intent);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.reason !== "no_provider") return this.#drop(call, { reason: error.reason, message: error.message });
      fits = [];
    }
    if (!ticket && waitForApproval && needsApproval(policy, caller, capability, fits)) return this.#hold(call, fits);
    if (!ticket && policyAsksApproval(policy, caller, capability.record.spec, fits))
      return this.#drop(call, UNAPPROVED);
    const hasNoOffer = fits.length === 0 || isRolledBack(capability, fits, call.terms.version);
    if (hasNoOffer && [...capability.offers.values()].every((offer) => !offer.disabled)) {
      const message =
        fits.length === 0
          ? "No offer now has the ticket rule, params, context fields, cost or idempotency under which the call was accepted."
          : "The version that could take the call was rolled back.";
      return this.#drop(call, { reason: "offer_changed", message });
    }

    const fitting = eligibleFits(capability, fits, call.terms.version).map(({ offer }) => offer.key);
    let wanted = health.usable(live, call.caller).filter(({ offer }) => fitting.includes(offer.key));
    const avoided = unreached(call);
    if (wanted.some(({ key }) => !avoided.includes(key))) wanted = wanted.filter(({ key }) => !avoided.includes(key));
    wanted = drawTargets(capability, wanted, call);
    if (call.terms.preferCost) wanted = cheapest(wanted);
    const open = wanted.filter(({ key }) => openings.some((one) => one.target.key === key && isOpen(one, call.caller)));
    if (open.length === 0) return false;
    const target = health.choose(open, call.caller);
    const opening = openings.find((one) => one.target.key === target.key) as Opening;
    for (const pool of opening.pools) takeSlot(pool, call.caller);
    const fit = fits.find(({ offer }) => offer.key === target.offer.key) as OfferFit;
    const plan = planFor(fit, target);
    const claimed: Call = {
      ...call,
      status: "running",
      attempt: call.attempt + 1,
      holder: opening.slot.holder,
      plan,
    };
    const { intent, paramsSource } = payload;
    const started = {
      call: claimed,
      caller,
      target,
      intent,
      params: fit.params,
      paramsSource,
      fitting,
      freePayload: loaded.free,
    };
    loaded.delivering = await this.#claim(started, { call, plan, slot: opening.slot });
    // Whoever won the race may have left room, so a lost claim is a reason to look again too.
    return true;
  }

  /** Makes a call wait for an approval that it did not need when it was accepted. */
  async #hold(call: QueuedCall, fits: OfferFit[]): Promise<boolean> {
    const { ledger, contexts } = this.parts;
    const context = await readContextToApprove(contexts, call, fits);
    if (context === "expired")
      return this.#drop(call, { reason: CONTEXT_EXPIRED.reason, message: CONTEXT_EXPIRED.message });
    const stored = await ledger.getCall({ callId: call.callId, content: "small", payload: "masked" });
    const payload = extendPayload(stored?.payload ?? "{}", call.terms, context);
    const approval = { id: newApprovalId(), startedBy: await callersAbove(ledger, call), payload };
    const terms = approvedTerms(call.terms, approval.id, fits);
    return (await ledger.holdQueuedCall({ call, approval, terms })) || this.#drop(call, UNAPPROVED);
  }

  /** Whether the attempt has started. */
  async #claim(started: StartedAttempt, claim: Omit<WantedStart, "deadlineMs">): Promise<boolean> {
    const { call, target } = started;
    try {
      call.startedAt = await this.parts.ledger.claimCall({
        ...claim,
        deadlineMs: target.offer.spec.timeoutMs + GRACE_MS,
      });
    } catch (error) {
      if (error instanceof Refusal && error.reason === "acceptance_unknown") await this.sender.release(call);
      throw error;
    }
    call.payload = undefined;
    call.deadline = undefined;
    if (call.startedAt === undefined) return false;
    void this.sender.deliver(started);
    return true;
  }

  /** Another replica may have accepted the call on terms that this one's mirror did not show yet. */
  async #drop({ callId, tenant, capability }: Call, error: CallError): Promise<boolean> {
    const { catalogue, directory } = this.parts;
    const known = catalogue.get(tenant, capability);
    const targets = known && catalogue.targets(known);
    await directory.catchUp();
    // The catalogue makes a new list after any change to the capability or to rights.
    if (!known || catalogue.targets(known) !== targets) return true;
    const applied = await this.parts.ledger.changeCall({ callId, event: { type: "drop", error } });
    if (applied) countTransition(this.parts.metrics, applied);
    return true;
  }
}
