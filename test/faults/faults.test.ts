import { readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { runFaults } from "./run.js";

// Each run has one fault of every kind.
const SHORT = { calls: 1200, workers: 16 };

test.concurrent.for([
  { stores: "embedded", seed: 1, faults: 7 },
  { stores: "cluster", seed: 2, faults: 9 },
] as const)(
  "no call is lost or run twice under faults, on the $stores stores",
  { timeout: 600_000 },
  async (run, { skip }) => {
    skip(run.stores === "cluster" && Boolean(missing("etcd", "postgres")), "needs etcd and PostgreSQL");
    const { violations, savedIn, calls, ends } = await runFaults({ ...SHORT, ...run });
    expect(violations, `the history is in ${savedIn}`).toEqual([]);
    expect(calls).toBe(SHORT.calls);
    // A Reach that ran nothing would break no rule.
    expect(ends.success).toBeGreaterThan(SHORT.calls / 2);
  },
);

test("the checker fails a server whose deduplication is broken, and keeps the history", async () => {
  const serverEnv = { NODE_OPTIONS: `--import=${new URL("programs/break-deduplication.mjs", import.meta.url)}` };
  const run = await runFaults({ stores: "embedded", seed: 1, calls: 100, faults: 0, workers: 16, serverEnv });
  expect(new Set(run.violations.map(({ rule }) => rule))).toContain("once");
  expect(readdirSync(run.savedIn)).toEqual(expect.arrayContaining(["caller-0.jsonl", "tool.jsonl", "replica-0.log"]));
  rmSync(run.savedIn, { recursive: true });
});
