import type { Write } from "./driver.js";

/** What one transaction takes on. A job counts as its payload and `JOB_BYTES`, so a group has 256 jobs at most. */
const GROUP_BYTES = 4 * 1024 * 1024;
const JOB_BYTES = 16 * 1024;

interface Entry<Job> {
  job: Job;
  tenant: string;
  agent: string;
  bytes: number;
}

/**
 * The writes that wait for a commit. Results, heartbeats and cancels go before the rest, which keep a quarter of each
 * group. When more waits than a group holds, tenants share it evenly, and so do a tenant's agents.
 */
export class WriteQueue<Job extends { write: Write; urgent: boolean }> {
  readonly #urgent: Entry<Job>[] = [];
  readonly #others: Entry<Job>[] = [];

  get isEmpty(): boolean {
    return this.#urgent.length + this.#others.length === 0;
  }

  add(job: Job): void {
    const { tenant = "", agent = "" } = job.write;
    (job.urgent ? this.#urgent : this.#others).push({ job, tenant, agent, bytes: JOB_BYTES + textLength(job.write) });
  }

  nextGroup(): Job[] {
    const urgent = takeFairly(this.#urgent, GROUP_BYTES - Math.min(bytesOf(this.#others), GROUP_BYTES / 4));
    const others = takeFairly(this.#others, Math.max(GROUP_BYTES - bytesOf(urgent), GROUP_BYTES / 4));
    return [...urgent, ...others].map(({ job }) => job);
  }

  /** Empties the queue of all but the urgent writes. */
  takeOthers(): Job[] {
    return this.#others.splice(0).map(({ job }) => job);
  }
}

function textLength({ call, statements = [] }: Write): number {
  let length = 0;
  if (call?.type === "accept") length = call.call.payload.length + (call.call.maskedPayload?.length ?? 0);
  if (call?.type === "move") length = call.contentBytes;
  for (const { values } of statements)
    for (const value of values) if (typeof value === "string") length += value.length;
  return length;
}

function bytesOf(entries: { bytes: number }[]): number {
  return entries.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Takes up to `maxBytes`, and the oldest entry even past that, so that a large one has its turn. Order is kept. */
function takeFairly<Job>(entries: Entry<Job>[], maxBytes: number): Entry<Job>[] {
  if (bytesOf(entries) <= maxBytes) return entries.splice(0);
  const tenants = new Map<string, Map<string, number>>();
  const ranked = entries.map((entry) => {
    const agents = tenants.get(entry.tenant) ?? new Map<string, number>();
    const agentBytes = (agents.get(entry.agent) ?? 0) + entry.bytes;
    tenants.set(entry.tenant, agents.set(entry.agent, agentBytes));
    return { entry, agentBytes, agents };
  });
  ranked.sort((a, b) => a.agentBytes * a.agents.size - b.agentBytes * b.agents.size);
  const chosen = new Set<Entry<Job> | undefined>();
  let bytes = 0;
  for (const { entry } of ranked) {
    bytes += entry.bytes;
    if (bytes > maxBytes) break;
    chosen.add(entry);
  }
  chosen.add(entries[0]);
  const taken: Entry<Job>[] = [];
  for (const entry of entries.splice(0)) (chosen.has(entry) ? taken : entries).push(entry);
  return taken;
}
