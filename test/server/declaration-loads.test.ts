import { writeFile } from "node:fs/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { judgeCall, NO_GRANTS, type Principal } from "../../src/access/principal.js";
import { FairTurns } from "../../src/registry/fair-turns.js";
import { isAsStrict } from "../../src/registry/standing.js";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";
import { latch } from "../support/tool.js";

const net = useNetwork();

describe.each([
  ["Apply", (agent: Agent, text: string) => agent.apply(text)],
  ["Register", (agent: Agent, declaration: string) => agent.client.rpc.registry.register({ declaration })],
])("%s", (way, send) => {
  const tags = `name: big\ndescription: Big\ntags: [${"a,".repeat(4_000_000)}a]\n`;

  test("refuses a token that may provide nothing without reading its files, but takes an empty list", async () => {
    const agent = await net.reach.agent(`nobody-${way}`);
    for (const text of [`${"[".repeat(2000)}`, "not: [valid"])
      await expect(send(agent, text)).rejects.toThrow("may not declare anything");
    await send(agent, "[]");
  });

  test("refuses 8 MB of tags as one oversized declaration", async () => {
    const agent = await net.reach.agent(`tagger-${way}`, { provide: ["big"] });
    await expect(send(agent, tags)).rejects.toThrow(":1: is past the limit of 262144 bytes for one declaration");
  });
});

test("a file that cannot be read in bounded memory is refused, and the next is read", async () => {
  const agent = await net.reach.agent("anchors", { provide: ["*"] });
  // Anchors keep a list from being read in parts.
  const text = Array.from({ length: 8 }, (_, n) => `- &a${n} {name: t${n}, tags: [${"a,".repeat(60_000)}a]}\n`).join(
    "",
  );
  await expect(agent.apply(text)).rejects.toMatchObject({
    reason: "too_large",
    message: expect.stringContaining("in parts"),
  });
  expect((await agent.apply({ name: "next", description: "Long. ".repeat(4000) })).changes).toHaveLength(2);
});

test("reach apply and a registration say which effects they inferred, once", async () => {
  const tools = [
    { name: "order.query", description: "Query an order" },
    { name: "order.close", description: "Close an order", auto_route: true, written_examples: ["wrap it up"] },
    { name: "order.purge", description: "Purge an order", effect: "destructive" },
  ];
  const agent = await net.reach.agent("orders", { provide: ["order.*"] });
  const register = () => agent.client.rpc.registry.register({ instanceId: "1", declaration: JSON.stringify(tools) });
  expect((await register()).warnings.join()).toContain("inferred read for order.query, write for order.close.");
  expect((await register()).warnings.join()).not.toContain("inferred");
  const listed = (await agent.get("/v1/capabilities")).body.capabilities.filter(({ name }) =>
    name.startsWith("order."),
  );
  expect(listed).toMatchObject([
    {
      effect: "write",
      effect_inferred: true,
      auto_route: true,
      auto_route_opt_in: true,
      written_examples: ["wrap it up"],
    },
    { effect: "destructive", effect_inferred: false },
    { effect: "read", auto_route: true, auto_route_opt_in: false },
  ]);
  const file = `${net.reach.dataDir}/../orders.json`;
  await writeFile(file, JSON.stringify(tools));
  const admin = await net.reach.agent("admin", { tenant: "inferred", roles: ["admin"] });
  expect((await admin.cli("apply", file)).stdout).toContain("  read: order.query\n  write: order.close\n");
  expect((await admin.cli("capabilities", "order.close")).stdout).toMatch(
    /write \(inferred\)[\s\S]*model-written examples.*wrap it up/,
  );
});

test("loads take turns: one at a time for a tenant, whose agents alternate, while another tenant goes at once", async () => {
  const turns = new FairTurns(2);
  const [order, first] = [[] as string[], latch()];
  const run = (tenant: string, agent: string) =>
    turns.run({ tenant, agent }, undefined, async () => {
      if (order.push(agent) === 1) await first.opened;
    });
  const crowd = ["a", "a", "a", "b"].map((agent) => run("busy", agent));
  await run("other", "c");
  first.open();
  await Promise.all(crowd);
  expect(order).toEqual(["a", "c", "b", "a", "a"]);
});

test("a rule is as strict as another exactly when it admits nobody whom the other refuses", () => {
  const [roles, scopes] = [
    ["x", "y"],
    ["tool", "s", "t"],
  ];
  const rule = fc.record({
    required: fc.boolean(),
    roles: fc.subarray(roles),
    scope: fc.constantFrom(undefined, ...scopes),
  });
  const subsets = (items: string[]) =>
    items.reduce<string[][]>((all, item) => all.flatMap((one) => [one, [...one, item]]), [[]]);
  const callers = subsets(roles).flatMap((held) =>
    subsets(scopes).map((own) => ({ ...NO_GRANTS, roles: held, scopes: own }) as Principal),
  );
  fc.assert(
    fc.property(rule, rule, (one, floor) => {
      const leaks = callers.some(
        (who) => judgeCall(who, "tool", one).allowed && !judgeCall(who, "tool", floor).allowed,
      );
      expect(isAsStrict(one, floor, "tool")).toBe(!leaks);
    }),
    { seed: 14, numRuns: 1000 },
  );
});
