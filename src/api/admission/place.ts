import type { Principal } from "../../access/principal.js";
import type { RateLimit } from "../../access/rate-limit.js";
import { Refusal } from "../../base/errors.js";
import {
  type Admission,
  type Admitted,
  type Payer,
  SMALL_BODY_BYTES,
  type Waiter,
} from "../../calls/intake/admission.js";
import type { Call } from "../../calls/model/call.js";
import { type HttpResponse, isClosed } from "../http.js";
import { KINDS, type Kind } from "./kinds.js";
import { type Line, LOADS, type Turn, type Turns } from "./turns.js";
import type { UnreadBacklog } from "./unread.js";
import { watchWrites } from "./watch-writes.js";

const MiB = 1024 * 1024;
/** A request that has not had its first turn by then is refused. A result or a heartbeat never is. */
const FIRST_TURN_MS = 10_000;
/** A request that takes longer is waiting for something else than a store, and stops holding up the next. */
const LOAD_MS = 5000;
const LARGE_ANSWER_BYTES = 64 * 1024;
/** What a large answer is charged: the time for which the thread was busy while it was loaded, within these bounds. */
const ANSWER_MS_PER_MIB = { least: 5, most: 100 };

export interface PlaceParts {
  admission: Admission;
  rateLimit: RateLimit;
  turns: Turns;
}

const busyMs = (): number => performance.now() - performance.nodeTiming.idleTime;

/** All that one request is charged, from before its body is read until its handler is done and its answer written. */
export class Place implements Waiter {
  /** What a stream has loaded for its next messages. It counts as unread for as long as one of them does. */
  pageBytes = 0;
  #admitted: Admitted;
  #line: Line;
  #bodyBytes = 0;
  #load: { timer: NodeJS.Timeout; sinceBusyMs: number } | undefined;
  #giveUp: (() => void) | undefined;
  #closed: boolean;
  #handled = false;
  readonly #backlog: UnreadBacklog;

  /** Throws `overloaded` when there is no room. Otherwise the caller must call `leave` once. */
  constructor(
    private readonly parts: PlaceParts,
    private readonly payer: Payer,
    private readonly principal: Principal | undefined,
    private kind: Kind,
    response: HttpResponse,
  ) {
    this.#admitted = parts.admission.enter(payer, KINDS[kind].allowance);
    this.#line = parts.turns.join(payer, kind);
    this.#backlog = { bytes: 0, timer: undefined, response };
    this.#closed = isClosed(response);
    if (this.#closed) return;
    watchWrites(response, this.#onWrite, this.#onWritten);
    response.on("close", this.#onClose);
  }

  get isGone(): boolean {
    return this.#closed;
  }

  /** Counts more of the body, as it comes or as it is decompressed. */
  grow(bytes: number): void {
    this.#admitted.grow(bytes);
    this.#bodyBytes += bytes;
  }

  /** Resolves when the handler may run. */
  firstTurn(): Promise<void> | undefined {
    const { principal, parts } = this;
    const { pastRate, loads = false, urgent } = KINDS[this.kind];
    // A call past the rate limit is still parsed and looked up, in case it is a resend, so it is paced as a read is.
    const isPaced = (who: Principal): boolean =>
      pastRate === "wait" || (pastRate === "intake" && parts.rateLimit.isSpent(who));
    const pace = (): number => (principal && isPaced(principal) ? parts.rateLimit.pace(principal) : 0);
    const isCostly = this.#bodyBytes > SMALL_BODY_BYTES;
    return this.#wait({ isCostly, loads, pace }, urgent ? "retryUntilStored" : "refuse");
  }

  /** For a request whose kind only its body tells. Throws `overloaded` when that kind has no room. */
  become(kind: Kind): Promise<void> | undefined {
    if (kind === this.kind) return undefined;
    const { admission, turns } = this.parts;
    this.beforeWait();
    const before = this.#admitted;
    this.#admitted = admission.enter(this.payer, KINDS[kind].allowance);
    before.leave();
    turns.part(this.#line);
    this.#line = turns.join(this.payer, kind);
    this.kind = kind;
    this.#admitted.grow(this.#bodyBytes);
    return this.firstTurn();
  }

  /** Resolves when a stream may make its next message. */
  nextTurn(): Promise<void> | undefined {
    return this.#wait({ isCostly: false, loads: false }, "resume");
  }

  beforeLoad(): Promise<void> | undefined {
    return this.#load ? undefined : this.#wait({ isCostly: false, loads: true }, "resume");
  }

  /** Gives the call back when its result may be parsed for an answer, which a large one needs a turn for. */
  async beforeParse<Read extends Call>(call: Read): Promise<Read> {
    if ((call.content?.length ?? 0) <= LARGE_ANSWER_BYTES) return call;
    await this.#wait({ isCostly: false, loads: false, finishes: true }, "resume");
    return this.#closed ? { ...call, content: undefined } : call;
  }

  beforeWait(): void {
    this.#endLoad(this.#line.mayLoad + 1);
  }

  openStream(): () => void {
    this.beforeWait();
    return this.#admitted.openStream();
  }

  /** Says that the handler is done. */
  leave(): void {
    this.#handled = true;
    if (this.#closed) this.#release();
  }

  /** `ifGone` is what becomes of the turn when the client goes. Only one that can be refused has a time limit. */
  #wait(needs: Omit<Turn, "start">, ifGone: "refuse" | "resume" | "retryUntilStored"): Promise<void> | undefined {
    const [{ turns }, line] = [this.parts, this.#line];
    if (this.#closed && ifGone === "resume") return undefined;
    let started = false;
    let onStart: (() => void) | undefined;
    const start = (): void => {
      if (needs.loads) this.#startLoad();
      started = true;
      onStart?.();
    };
    const turn = { isCostly: needs.isCostly, loads: needs.loads, finishes: needs.finishes, pace: needs.pace, start };
    turns.ask(line, turn);
    if (started) return undefined;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        end();
        turns.withdraw(line, turn);
        if (ifGone === "resume") resolve();
        else reject(notInTime(!turns.unread.hasRoom(line)));
      };
      const timer = ifGone === "refuse" ? setTimeout(giveUp, FIRST_TURN_MS) : undefined;
      const end = (): void => {
        clearTimeout(timer);
        this.#giveUp = undefined;
      };
      if (ifGone !== "retryUntilStored") this.#giveUp = giveUp;
      onStart = () => {
        end();
        resolve();
      };
    });
  }

  #startLoad(): void {
    this.#line.loading++;
    this.#load = { timer: setTimeout(() => this.#endLoad(this.#line.mayLoad), LOAD_MS), sinceBusyMs: busyMs() };
  }

  #endLoad(mayLoad: number): void {
    if (!this.#load) return;
    const line = this.#line;
    clearTimeout(this.#load.timer);
    this.#load = undefined;
    line.loading--;
    line.mayLoad = Math.min(mayLoad, LOADS.most);
    this.parts.turns.wake(line);
  }

  readonly #onWrite = (bytes: number): number => {
    if (this.#closed) return 0;
    const [{ turns }, line] = [this.parts, this.#line];
    const charged = Math.max(bytes, this.pageBytes);
    turns.unread.add(line, this.#backlog, charged);
    const isLarge = bytes > LARGE_ANSWER_BYTES;
    if (isLarge) {
      const { least, most } = ANSWER_MS_PER_MIB;
      const busy = this.#load ? (busyMs() - this.#load.sinceBusyMs) / line.loading : 0;
      turns.time.charge(line.account, Math.min(Math.max(busy, (least * bytes) / MiB), (most * bytes) / MiB));
    }
    this.#endLoad(isLarge ? 1 : line.mayLoad + 1);
    return charged;
  };

  readonly #onWritten = (charged?: number): void => {
    this.parts.turns.unread.remove(this.#line, this.#backlog, charged);
    this.parts.turns.wake(this.#line);
  };

  readonly #onClose = (): void => {
    this.#closed = true;
    this.#backlog.response = undefined;
    this.#giveUp?.();
    this.#onWritten();
    if (this.#handled) this.#release();
  };

  #release(): void {
    this.#endLoad(this.#line.mayLoad);
    this.#admitted.leave();
    this.parts.turns.part(this.#line);
  }
}

function notInTime(leftUnread: boolean): Refusal {
  const message = leftUnread
    ? "This agent's unread answers are at its share of limits.unread_bytes. Read them or close their connections, and try again."
    : "This agent's earlier requests are using its share of the server. Try again shortly.";
  return new Refusal("overloaded", message, { retryAfterMs: 1000 });
}
