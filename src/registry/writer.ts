import { setImmediate } from "node:timers/promises";
import { Refusal } from "../base/errors.js";
import { backoffMs, pause } from "../base/time.js";
import { type Directory, type DirectoryWrite, WRITE_LIMITS } from "../stores/directory.js";
import type { CapabilityPlan } from "./plan.js";
import { REGISTRY_KEY } from "./records.js";

const MAX_CONFLICTS = 12;
const PLANS_A_TURN = 100;
const TURN_MS = 10;

type Batch = Required<DirectoryWrite> & { bytes: number; plans: CapabilityPlan[] };

/** Maps a long list without holding the event loop for more than a moment. */
export async function mapInTurns<Item, Result>(items: Item[], map: (item: Item) => Result): Promise<Result[]> {
  const results: Result[] = [];
  let restedAt = performance.now();
  for (const item of items) {
    results.push(map(item));
    if (performance.now() - restedAt < TURN_MS) continue;
    await setImmediate();
    restedAt = performance.now();
  }
  return results;
}

export function storedValue(plan: CapabilityPlan, key: string): string | undefined {
  const record = key.startsWith("capability/") ? plan.record : plan.offers.get(key);
  return record && JSON.stringify(record);
}

/**
 * Plans each capability against the mirror and writes the plans in batches that fit etcd's limits. A batch that meets
 * another writer's change is planned again, so `plan` must depend on nothing else.
 */
export async function writePlans(
  directory: Directory,
  tenant: string,
  names: string[],
  plan: (name: string) => CapabilityPlan,
  onWritten: (plans: CapabilityPlan[]) => void | Promise<void>,
): Promise<void> {
  for (let next = 0, conflicts = 0; next < names.length; ) {
    const batch: Batch = { expect: [], put: [], delete: [], bytes: 0, plans: [] };
    let whole = true;
    while (whole && next + batch.plans.length < names.length && batch.plans.length < PLANS_A_TURN) {
      whole = add(batch, directory, tenant, plan(names[next + batch.plans.length] as string));
    }
    const { expect, put, plans } = batch;
    if (expect.length === 0) await setImmediate();
    else if (!(await directory.write({ expect, put, delete: batch.delete }))) {
      if (++conflicts > MAX_CONFLICTS) {
        throw new Refusal("overloaded", "Others keep changing these capabilities. Try again.", { retryAfterMs: 1000 });
      }
      await pause(backoffMs(conflicts, 2, 500));
      continue;
    }
    conflicts = 0;
    next += plans.length;
    await onWritten(plans);
  }
}

/** False when the batch is full. A plan too large for any batch is written in parts, the capability's deletion last. */
function add(batch: Batch, directory: Directory, tenant: string, plan: CapabilityPlan): boolean {
  const capabilityKey = REGISTRY_KEY.capability(tenant, plan.name);
  const writes = [...plan.dirty].map((key) => ({ key, value: storedValue(plan, key) }));
  const sizes = writes.map(({ value }) => Buffer.byteLength(value ?? ""));
  const fits = (count: number, bytes: number): boolean =>
    batch.expect.length + count < WRITE_LIMITS.operations && batch.bytes + bytes <= WRITE_LIMITS.bytes;
  const whole = fits(
    writes.length,
    sizes.reduce((sum, size) => sum + size, 0),
  );
  if (!whole && batch.expect.length > 0) return false;
  const expect = (key: string): void => {
    if (!batch.expect.some((expected) => expected.key === key))
      batch.expect.push({ key, revision: directory.get(key)?.revision ?? 0 });
  };
  for (const [index, { key, value }] of writes.entries()) {
    if (!whole && index > 0 && !fits(1, sizes[index] as number)) return false;
    expect(capabilityKey);
    expect(key);
    batch.bytes += sizes[index] as number;
    if (value === undefined) batch.delete.push(key);
    else batch.put.push({ key, value });
  }
  batch.plans.push(plan);
  return true;
}
