import { expect, test } from "vitest";
import { Health } from "../../src/calls/delivery/health.js";
import { compareVersions } from "../../src/registry/plan.js";

const target = (key: string, reliability = 1) => ({
  key,
  endpoint: {},
  offer: { spec: { reliability, costPerCall: "0" } },
});

function shareOfFirst(health: Health, targets): number {
  return Array.from({ length: 5000 }).filter(() => health.choose(targets, "caller") === targets[0]).length / 5000;
}

test("the quicker offer gets most calls, and the slower one enough to show that it has recovered", () => {
  const health = new Health();
  const [quick, slow] = [target("quick"), target("slow")];
  health.record(quick, "caller", "success", 10);
  health.record(slow, "caller", "success", 200);
  expect(shareOfFirst(health, [quick, slow])).toBeGreaterThan(0.95);
  expect(shareOfFirst(health, [quick, slow])).toBeLessThan(1);
});

test("reliability is the prior, and what is observed replaces it", () => {
  const health = new Health();
  const [trusted, doubted] = [target("trusted"), target("doubted", 0.3)];
  expect(shareOfFirst(health, [trusted, doubted])).toBeGreaterThan(0.8);
  for (let call = 0; call < 30; call++) {
    health.record(trusted, "caller", "error", 1);
    health.record(doubted, "caller", "success", 10);
  }
  expect(shareOfFirst(health, [trusted, doubted])).toBeLessThan(0.1);
});

test("what one caller's params do to an offer steers no other caller's calls", () => {
  const health = new Health();
  const [quick, slow] = [target("quick"), target("slow")];
  health.record(quick, "caller", "success", 10);
  health.record(slow, "caller", "success", 200);
  for (let call = 0; call < 30; call++) health.record(quick, "clumsy", "outage", 120_000);
  expect(shareOfFirst(health, [quick, slow])).toBeGreaterThan(0.95);
});

test("versions are ordered as people number them", () => {
  const ordered = ["1", "1.9.0", "v1.10.0", "2.0.0-rc.2", "2.0.0-rc.10", "2.0.0", "2024-01-09", "2024-01-10"];
  expect(ordered.toReversed().sort(compareVersions)).toEqual(ordered);
});
