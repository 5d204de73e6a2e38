import { randomUUID } from "node:crypto";
import { durationFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { describe, type TestContext, test } from "vitest";
import { clusterConfig, onCluster, startReach } from "../support/reach.js";
import { createShiftedClock } from "../support/shifted-clock.js";
import { latch, startTool } from "../support/tool.js";

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const SETTLE_MS = 5 * MINUTE_MS;

/** A server of its own with a call that has ended, one that runs, one that waits, and context. */
async function setUp({ expect, onTestFinished }: TestContext) {
  const stores = onCluster ? await clusterConfig() : undefined;
  const [clock, tool] = await Promise.all([createShiftedClock(stores?.postgres.url), startTool()]);
  const reach = await startReach({ config: stores, env: clock.env });
  const finish = latch<object>();
  onTestFinished(async () => {
    await reach.stop();
    await Promise.all([tool.stop(), clock.close()]);
  });
  const { operator } = reach;
  await operator.apply([
    { name: "pay", description: "Pay", endpoint: tool.endpoint("pay") },
    { name: "later", description: "Nobody serves it" },
    {
      name: "slow",
      description: "Slow",
      idempotent: true,
      timeout_ms: 420_000,
      endpoint: tool.endpoint("slow", () => finish.opened),
    },
  ]);
  const pay = () => operator.invoke({ capability: "pay", request_id: "paid" });
  const dispatch = (capability: string, requestId: string, expiresIn: string) =>
    operator.client.dispatch({ capability, requestId, expiresIn });
  const statusOf = async (id: string) => (await operator.get(`/v1/calls/${id}`)).body.status;
  await pay();

  return {
    ...{ reach, operator, clock, tool, pay, dispatch, statusOf },
    /** Opens work with some 7 minutes to go, and gives a check that all of it is as it was. */
    async openWork() {
      await Promise.all([dispatch("slow", "running", "1h"), dispatch("later", "waiting", "7m")]);
      const context = { sessionId: "s", fieldsJson: '{"a":1}', ttl: durationFromMs(7 * MINUTE_MS) };
      const { contextRef } = await operator.client.rpc.context.putContext(context);
      await expect.poll(() => tool.received("slow").length).toBe(1);
      return async () => {
        expect(await statusOf("waiting")).toBe("queued");
        expect(await operator.client.context.get(contextRef)).toEqual({ a: 1 });
        finish.open({});
        expect(await operator.client.wait("running")).toMatchObject({ status: "success" });
        expect(tool.received("slow")).toHaveLength(1);
      };
    },
    /** The uptime and PostgreSQL's clock cannot move in one step, and a server that looked between them would see a jump. */
    async pass(ms: number) {
      reach.signal("SIGSTOP");
      await clock.pass(ms).finally(() => reach.signal("SIGCONT"));
    },
    /** Waits until the sweeper has had a turn. */
    async swept() {
      const id = randomUUID();
      await dispatch("later", id, "50ms");
      await expect.poll(() => statusOf(id)).toBe("failed");
    },
    /** Retention has its first turn at a start, and later ones 5 seconds apart. */
    async restart() {
      await reach.restart();
      await operator.client.publish({ capability: "pay", type: "tick" });
    },
    /** How far the Ledger's time is from the wall clock's. */
    async offsetMs() {
      await dispatch("later", randomUUID(), "1h");
      const [newest] = (await operator.client.rpc.invoke.listCalls({ pageSize: 1 })).receipts;
      return timestampMs(newest.acceptedAt) - clock.now();
    },
  };
}

describe.concurrent("a jump of the clock", () => {
  test("that is undone ends nothing and forgets nothing, whichever way it went", async (context) => {
    const { clock, tool, pay, openWork, swept, restart } = await setUp(context);
    const expectUntouched = await openWork();
    for (const ms of [10 * MINUTE_MS, 8 * DAY_MS, -8 * DAY_MS]) {
      await clock.jump(ms);
      await swept();
      await clock.jump(-ms);
      await swept();
    }
    await expectUntouched();
    await clock.jump(8 * DAY_MS);
    await restart();
    await pay();
    context.expect(tool.received("pay")).toHaveLength(1);
  });

  test.for([8 * DAY_MS, -8 * DAY_MS])(
    "by %i ms that lasts is followed, and open work keeps the time that it had left",
    async (ms, context) => {
      const { expect } = context;
      const { clock, pass, tool, pay, dispatch, statusOf, openWork, swept, restart, offsetMs } = await setUp(context);
      const expectUntouched = await openWork();
      await clock.jump(ms);
      expect(Math.abs((await offsetMs()) + ms)).toBeLessThan(MINUTE_MS);
      await dispatch("later", "brief", "4m");
      await pass(SETTLE_MS);
      await swept();
      expect(Math.abs(await offsetMs())).toBeLessThan(MINUTE_MS);
      expect(await statusOf("brief")).toBe("failed");
      await expectUntouched();
      await pass(2 * MINUTE_MS);
      await swept();
      expect(await statusOf("waiting")).toBe("failed");
      await restart();
      await pay();
      expect(tool.received("pay")).toHaveLength(1);
    },
  );

  test("over a reboot deletes nothing, and retention goes on by the time that is seen to pass", async (context) => {
    const { expect } = context;
    const { reach, operator, clock, pass, tool, pay, statusOf, restart } = await setUp(context);
    const { token } = await operator.client.rpc.admin.createToken({
      agent: "brief",
      expiresIn: durationFromMs(DAY_MS),
    });
    const isListed = async () =>
      (await operator.client.rpc.admin.listTokens({})).tokens.some(({ id }) => id === token?.id);
    await reach.shutDown();
    await clock.reboot(100 * DAY_MS);
    await restart();
    await pass(6 * DAY_MS);
    await restart();
    await pay();
    expect(tool.received("pay")).toHaveLength(1);
    expect(await isListed()).toBe(true);
    expect((await operator.client.rpc.admin.listAudit({ subject: "brief" })).rows).toHaveLength(1);

    await pass(3 * DAY_MS);
    await restart();
    await expect.poll(() => statusOf("paid")).not.toBe("success");
    await expect.poll(isListed).toBe(false);
  });
});
