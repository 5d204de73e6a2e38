import type { Limits } from "../../base/limits.js";

/** An answer that a client has not taken in this time is dropped, with its connection or HTTP/2 stream. */
const UNREAD_MS = 120_000;
/** Requests that were under way when an agent reached its share may take it to this many times the share. */
const OVERSHOOT = 4;

/** What has been written to one response, and has not left this process. */
export interface UnreadBacklog {
  bytes: number;
  timer?: NodeJS.Timeout;
  /** Cleared when the response closes, or the tables that `backlogs` has outgrown would keep it (see TransientMap). */
  response?: { destroy(): void };
}

export interface Reader {
  tenant: string;
  unreadBytes: number;
  /** The oldest comes first. */
  backlogs: Set<UnreadBacklog>;
}

/** Counts answers until their clients have read them. */
export class Unread {
  #total = 0;
  readonly #tenants = new Map<string, number>();
  readonly #agentShare: number;

  constructor(
    private readonly limits: Pick<Limits, "unread_bytes" | "tenant_share">,
    private readonly onTotal: (bytes: number) => void,
  ) {
    this.#agentShare = (limits.unread_bytes * limits.tenant_share) / 2;
  }

  /** A reader that has left nothing unread always has room, whatever others have. */
  hasRoom(reader: Reader): boolean {
    return reader.unreadBytes === 0 || !this.#isPast(reader, 1);
  }

  add(reader: Reader, backlog: UnreadBacklog, bytes: number): void {
    const goesOn = backlog.bytes >= this.#agentShare && bytes > 0;
    this.#count(reader, backlog, bytes);
    backlog.timer ??= setTimeout(() => this.#drop(reader, backlog), UNREAD_MS).unref();
    reader.backlogs.add(backlog);
    for (const oldest of reader.backlogs) {
      if (reader.unreadBytes < this.#agentShare || !this.#isPast(reader, OVERSHOOT)) return;
      // One answer may be larger than any share, as an export is.
      if (oldest === backlog && !goesOn) return;
      this.#drop(reader, oldest);
    }
  }

  remove(reader: Reader, backlog: UnreadBacklog, bytes = backlog.bytes): void {
    this.#count(reader, backlog, -Math.min(bytes, backlog.bytes));
    if (backlog.bytes > 0) return void backlog.timer?.refresh();
    clearTimeout(backlog.timer);
    backlog.timer = undefined;
    reader.backlogs.delete(backlog);
  }

  #drop(reader: Reader, backlog: UnreadBacklog): void {
    this.remove(reader, backlog);
    backlog.response?.destroy();
  }

  #isPast({ tenant, unreadBytes }: Reader, times: number): boolean {
    const whole = this.limits.unread_bytes * times;
    const tenantShare = whole * this.limits.tenant_share;
    return unreadBytes >= tenantShare / 2 || (this.#tenants.get(tenant) ?? 0) >= tenantShare || this.#total >= whole;
  }

  #count(reader: Reader, backlog: UnreadBacklog, bytes: number): void {
    backlog.bytes += bytes;
    reader.unreadBytes += bytes;
    this.#total += bytes;
    this.onTotal(this.#total);
    const ofTenant = (this.#tenants.get(reader.tenant) ?? 0) + bytes;
    if (ofTenant > 0) this.#tenants.set(reader.tenant, ofTenant);
    else this.#tenants.delete(reader.tenant);
  }
}
