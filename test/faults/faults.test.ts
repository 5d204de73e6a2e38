import { readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { runFaults } from "./run.js";

const SHORT = { calls: 800, workers: 16 };

// Each run has one fault of every kind that its stores can have.
test.concurrent.for([
  { stores: "embedded", seed: 1 },
  { stores: "cluster", seed: 2 },
] as const)(
  "no call is lost or run twice under faults, and all accounts are exact, on the $stores stores",
  { timeout: 600_000 },
  async (run, { skip }) => {
    skip(run.stores === "cluster" && Boolean(missing("etcd", "postgres")), "needs etcd and PostgreSQL");
    const result = await runFaults({ ...SHORT, ...run });
    expect(result.violations, `the history is in ${result.savedIn}`).toEqual([]);
    // A Reach that ran nothing, or a run that met no limit, would break no rule.
    expect(result.calls).toBeGreaterThan(SHORT.calls);
    expect(result.ends.success).toBeGreaterThan(result.calls / 2);
    expect(result.events).toBeGreaterThan(0);
    expect(result.budgets).toBeGreaterThan(0);
    expect(result.refusals.budget_exceeded).toBeGreaterThan(0);
  },
);

test("the checker fails a server whose deduplication is broken, and keeps the history", async () => {
  const serverEnv = { NODE_OPTIONS: `--import=${new URL("programs/break-deduplication.mjs", import.meta.url)}` };
  const run = await runFaults({ stores: "embedded", seed: 1, calls: 100, faults: 0, workers: 16, serverEnv });
  expect(new Set(run.violations.map(({ rule }) => rule))).toContain("once");
  expect(readdirSync(run.savedIn)).toEqual(expect.arrayContaining(["caller-0.jsonl", "tool.jsonl", "replica-0.log"]));
  rmSync(run.savedIn, { recursive: true });
});
