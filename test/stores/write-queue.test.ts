import fc from "fast-check";
import { expect, test } from "vitest";
import type { Write } from "../../src/stores/ledger/driver.js";
import { sql } from "../../src/stores/ledger/sql.js";
import { WriteQueue } from "../../src/stores/ledger/write-queue.js";

const MIB = 1024 * 1024;
const TEXT = "x".repeat(4 * MIB);

type Job = { write: Write; urgent: boolean; bytes: number };

function job(name: "acceptCall" | "changeCall", tenant: string, agent: string, bytes = 0): Job {
  return { write: { tenant, agent, statements: [sql`${TEXT.slice(0, bytes)}`] }, urgent: name === "changeCall", bytes };
}

function queueOf(jobs: Job[]): WriteQueue<Job> {
  const queue = new WriteQueue<Job>();
  for (const one of jobs) queue.add(one);
  return queue;
}

test("a result and other agents' calls go in the first group, behind any backlog", () => {
  const flood = (count: number, bytes: number, agents: number) =>
    Array.from({ length: count }, (_, n) => job("acceptCall", "acme", `bulk${n % agents}`, bytes));
  const result = job("changeCall", "acme", "bulk0");
  const [colleague, neighbour] = [job("acceptCall", "acme", "modest"), job("acceptCall", "other", "modest")];
  for (const backlog of [flood(50, 4 * MIB, 1), flood(5000, 0, 1), flood(5000, 0, 90)]) {
    const group = queueOf([...backlog, colleague, neighbour, result]).nextGroup();
    expect([result, colleague, neighbour].map((one) => group.includes(one))).toEqual([true, true, true]);
  }
  expect(queueOf([...flood(5000, 0, 1000), neighbour]).nextGroup()).toContain(neighbour);
});

test("every job is committed once, in its agent's order, in groups that are bounded in bytes", () => {
  const names = fc.constantFrom("acceptCall" as const, "changeCall" as const);
  const sizes = fc.constantFrom(0, 0, 0, 100_000, MIB, 4 * MIB);
  const jobs = fc.array(fc.tuple(names, fc.constantFrom("a", "b"), fc.constantFrom("x", "y"), sizes), {
    size: "large",
  });
  fc.assert(
    fc.property(jobs, (drawn) => {
      const added = drawn.map((terms) => job(...terms));
      const queue = queueOf(added);
      const order: number[] = [];
      while (!queue.isEmpty) {
        const group = queue.nextGroup();
        expect(group.length).toBeGreaterThan(0);
        // The bound, and beyond it the oldest job of each of the two kinds.
        expect(group.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(13 * MIB);
        order.push(...group.map((one) => added.indexOf(one)));
      }
      const agentOf = (index: number) => drawn[index].slice(0, 3).join();
      const byAgent = (indexes: number[]) => indexes.toSorted((a, b) => agentOf(a).localeCompare(agentOf(b)));
      expect(byAgent(order)).toEqual(byAgent([...added.keys()]));
    }),
    { seed: 1, numRuns: 40 },
  );
});
