import { readFileSync } from "node:fs";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { clusterConfig, startReach } from "../support/reach.js";
import { startServerProcess } from "../support/server-process.js";
import { startTcpProxy } from "../support/tcp-proxy.js";

test("the example pays once, whether its answer is lost, its request is late or the two race", async () => {
  const { url: DATABASE_URL } = (await clusterConfig()).postgres;
  const env = { DATABASE_URL, PORT: "0" };
  const [reach, tool] = await Promise.all([
    startReach(),
    startServerProcess({ args: ["examples/check/payments.mjs"], env, ready: /Listening on \d+\n/ }),
  ]);
  const port = Number(/Listening on (\d+)/.exec(tool.output())?.[1]);
  const network = await startTcpProxy(port);
  const db = new pg.Client(DATABASE_URL);
  await db.connect();
  onTestFinished(async () => void (await Promise.all([db.end(), reach.stop(), tool.stop(), network.stop()])));
  const paid = async (payee: string) => (await db.query("select from payments where payee = $1", [payee])).rowCount;
  const declaration = readFileSync("examples/check/payments.yaml", "utf8");
  await reach.operator.apply(declaration.replace("9300/pay", `${network.port}/pay`).replace("9300/c", `${port}/c`));
  const pay = (payee: string) => reach.operator.invoke({ capability: "payment.send", params: { payee, cents: 5 } });

  network.stall("replies");
  const lost = pay("lost");
  await expect.poll(() => paid("lost")).toBe(1);
  network.cut();
  network.heal();
  expect((await lost).body).toMatchObject({ status: "success", attempts: 1, content: { payment: 1 } });

  // The lock holds the first attempt inside the database, where it outlives its connection to Reach.
  await db.query("begin; lock table payments");
  const late = pay("late");
  const waiting = async () =>
    (await db.query("select from pg_locks where relation = 'payments'::regclass and not granted")).rowCount;
  await expect.poll(waiting).toBe(1);
  network.cut();
  network.heal();
  await expect.poll(waiting).toBe(2);
  await db.query("commit");
  expect((await late).body).toMatchObject({ status: "success", attempts: 2 });
  expect([await paid("lost"), await paid("late")]).toEqual([1, 1]);

  const post = (path: string, body: object, headers = {}) =>
    fetch(`http://127.0.0.1:${port}${path}`, { method: "POST", body: JSON.stringify(body), headers });
  for (let at = 0; at < 20; at++) {
    const id = `race-${at}`;
    const [paying, asking] = await Promise.all([
      post("/pay", { payee: id, cents: 5 }, { "idempotency-key": id, "reach-attempt": "1" }),
      post("/check", { call_id: id, attempt: 1 }),
    ]);
    const { status } = (await asking.json()) as { status: string };
    expect([status, paying.status, await paid(id)]).toEqual(paying.ok ? ["success", 200, 1] : ["never_ran", 409, 0]);
  }
});
