import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";

const SHARED = fileURLToPath(new URL("../../../shared/", import.meta.url));

describe.skipIf(!existsSync(SHARED))("the reference declarations apply unchanged", () => {
  const net = useNetwork();

  test("the agent, tool and policy forms", async () => {
    const { operator } = net.reach;
    const applied = await operator.cli(
      "apply",
      ...["agent.yaml", "tool.json", "policy.yaml"].map((name) => `${SHARED}declarations/${name}`),
    );
    expect(applied).toMatchObject({ code: 0 });
    expect((await operator.get("/v1/capabilities")).body.capabilities).toMatchObject([
      { name: "claim_status", owner: "travel-agent", online: false },
      { name: "invoice.lookup", title: "发票查询", online: true },
    ]);
  });

  test("every routing set, while other calls keep being answered", async () => {
    await net.serve("bystander");
    for (const set of readdirSync(`${SHARED}routing`).filter((name) => !name.includes("."))) {
      const text = readFileSync(`${SHARED}routing/${set}/capabilities.jsonl`, "utf8");
      const admin = await net.reach.agent("admin", { tenant: set, roles: ["admin"] });
      let applied = false;
      const applying = admin.client.apply([{ name: "capabilities.jsonl", text }]).finally(() => {
        applied = true;
      });
      while (!applied) {
        expect((await net.reach.operator.invoke({ capability: "bystander" })).status).toBe(200);
        // Calls without a pause would take the processor from the apply.
        await sleep(20);
      }
      await applying;
      expect((await admin.get("/v1/capabilities?page_size=1")).body.total).toBe(text.trim().split("\n").length);
    }
  });
});
