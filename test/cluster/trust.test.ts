import { request } from "undici";
import { afterAll, beforeAll, expect, test } from "vitest";
import { verifyReceipt } from "../../dist/src/sdk/index.js";
import { Period } from "../../gen/reach/v1/admin_pb.js";
import { PeerState } from "../../gen/reach/v1/federation_pb.js";
import { type Agent, clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { federate, newTenant, peerOf, tally } from "../trust/support.js";

let replicas: TestReach[] = [];
let tool: TestTool | undefined;
beforeAll(async () => {
  if (!onCluster) return;
  const config = { ...(await clusterConfig()), federation: { sync_seconds: 0.5 }, log_level: "warn" };
  [tool, ...replicas] = await Promise.all([startTool(), startReach({ config }), startReach({ config })]);
});
afterAll(() => Promise.all([tool?.stop(), ...replicas.map((replica) => replica.stop())]));

/** Sends the calls to the replicas in turn, many at once, and counts what comes of them. */
async function race(token: string, count: number, call: object): Promise<Record<string, number>> {
  const options = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(call) };
  const outcomes: string[] = [];
  let sent = 0;
  async function keepSending(): Promise<void> {
    while (sent < count) {
      const { statusCode, body } = await request(`${replicas[sent++ % 2].url}/v1/invoke`, options);
      const answer = await body.json();
      outcomes.push(statusCode === 200 ? "admitted" : answer.error.reason);
    }
  }
  await Promise.all(Array.from({ length: 100 }, keepSending));
  return tally(outcomes);
}

test("a budget of 1,000 calls, raced by 5,000 over two replicas, admits exactly 1,000", {
  timeout: 300_000,
}, async () => {
  const { admin, agent } = await newTenant(replicas[0]);
  await admin.client.rpc.admin.setBudget({ agent: "looper", per: Period.MONTH, calls: 1000 });
  await admin.apply({
    name: "sms",
    description: "Send a text",
    cost_per_call: "0.007",
    endpoint: tool?.endpoint("sms"),
  });
  const { token } = await agent("looper", { scopes: ["sms"] });
  expect(await race(token, 5000, { capability: "sms" })).toEqual({
    admitted: 1000,
    budget_exceeded: 4000,
  });
  expect(tool?.received("sms")).toHaveLength(1000);
  expect((await admin.client.rpc.admin.listBudgets({})).budgets).toMatchObject([{ usedCalls: 1000, usedCost: "7" }]);
});

test("a ticket raced by 50 calls over two replicas admits one", async () => {
  const { admin, agent } = await newTenant(replicas[0]);
  await admin.apply({ name: "pay", description: "Pay a bill", requires_ticket: true, endpoint: tool?.endpoint("pay") });
  const { token } = await agent("payer", { scopes: ["pay"] });
  const { ticket } = await admin.client.rpc.admin.createTicket({ caller: "payer", capability: "pay" });
  expect(await race(token, 50, { capability: "pay", ticket })).toEqual({
    admitted: 1,
    ticket_required: 49,
  });
  expect(tool?.received("pay")).toHaveLength(1);
});

test("one replica masks, signs and erases a call that the other has served", async () => {
  const [first, second] = replicas;
  const { admin } = await newTenant(first);
  await admin.apply({ name: "staff", description: "Find staff", endpoint: tool?.endpoint("staff") });
  await admin.invoke({ capability: "staff", request_id: "r", subject: "wei", params: { mail: "wei@example.com" } });
  await admin.apply({ policy: { masks: [{ capability: "staff", detect: ["email"] }] } });
  const { client } = second.as(admin.token);
  const shown = { mail: "[masked:email]" };
  await expect.poll(() => client.getCall("r")).toMatchObject({ content: shown });

  const signed = await client.getSignedReceipt("r");
  await first.operator.client.rpc.admin.rotateKeys({});
  const keys = (await first.operator.get("/.well-known/receipt-keys.json")).body;
  const { claims } = await verifyReceipt(signed, { keys, params: shown, result: shown });
  expect(claims.masked).toEqual([{ kind: "email", count: 2 }]);

  await client.erase({ subject: "wei", confirm: true });
  const erased = await verifyReceipt(await admin.client.getSignedReceipt("r"), { keys });
  expect([erased.claims.payload_erased, erased.claims.result_sha256]).toEqual([true, undefined]);
});

test("two approvers race on two replicas, one of which is killed, and each call runs once", async () => {
  const [doomed, survivor] = replicas;
  const { admin, agent } = await newTenant(survivor);
  const declare = (name: string, timeout_ms: number, endpoint?: object) =>
    admin.apply({ name, description: "Refund", timeout_ms, endpoint });
  // One has its provider during the race, so that the kill also meets claims. The other gets it afterwards.
  await Promise.all([declare("refund.live", 1000, tool?.endpoint("refunds")), declare("refund.late", 60_000)]);
  await admin.apply({ policy: { approvals: [{ capability: "refund.*" }] } });
  const clerk = await agent("clerk", { scopes: ["refund.*"] });
  const [mei, omar] = await Promise.all(["mei", "omar"].map((name) => agent(name, { approve: ["refund.*"] })));
  const calls = await Promise.all(
    Array.from({ length: 20 }, (_, n) =>
      clerk.client.dispatch({
        capability: n % 2 ? "refund.live" : "refund.late",
        params: { n },
        waitForApproval: true,
      }),
    ),
  );
  const grant = (replica: TestReach, { token }: Agent, id: string) =>
    replica
      .as(token)
      .post("/reach.v1.AdminService/DecideApproval", { id, grant: true })
      .then(
        ({ status }) => status,
        () => 0,
      );
  await expect.poll(async () => (await doomed.as(mei.token).get("/v1/capabilities")).status).toBe(200);

  let killing: Promise<void> | undefined;
  const answers = await Promise.all(
    calls.map(async ({ receipt: { approvalId } }, n) => {
      const first = grant(doomed, mei, approvalId).then((status) => {
        killing ??= doomed.kill();
        return status;
      });
      // Some of the second approver's grants come at the same moment, and some only after the kill.
      if (n % 4 > 1) await first.then(() => killing);
      return Promise.all([first, grant(survivor, omar, approvalId)]);
    }),
  );
  for (const pair of answers) expect(pair).not.toEqual([200, 200]);
  await declare("refund.late", 60_000, tool?.endpoint("refunds"));

  for (const [n, { requestId }] of calls.entries()) {
    const { status } = await clerk.client.getCall(requestId, { timeoutMs: 20_000 });
    const runs = tool?.received("refunds").filter(({ body }) => body.n === n).length;
    expect(n % 2 ? ["success 1", "unknown 1", "unknown 0"] : ["success 1"]).toContain(`${status} ${runs}`);
  }
  const { rows } = await admin.client.rpc.admin.listAudit({});
  expect(rows.filter(({ action }) => action === "approval.grant")).toHaveLength(calls.length);
  await doomed.restart();
});

test("a peer's result reaches the other replica when the one that sent the call has died", async () => {
  const [doomed, survivor] = replicas;
  const [ours, theirs] = await Promise.all([newTenant(doomed), newTenant(survivor)]);
  const endpoint = tool?.endpoint("book", (_, response) => void response.writeHead(202).end());
  await theirs.admin.apply({ name: "booking", description: "Book a seat", timeout_ms: 3000, endpoint });
  await federate(theirs, ours, ["booking"]);
  await ours.admin.post("/v1/dispatch", { capability: "external:booking", request_id: "r1" });
  await expect.poll(() => tool?.received("book")).toHaveLength(1);
  await doomed.kill();

  const admin = survivor.as(ours.admin.token);
  const receipt = async () => (await admin.get("/v1/calls/r1")).body;
  await expect.poll(receipt, { interval: 250 }).toMatchObject({ status: "unknown" });
  await survivor
    .as(tool?.received("book")[0].headers["reach-callback-token"] as string)
    .post("/v1/callback", { content: "4A" });
  await expect.poll(receipt).toMatchObject({ status: "success", content: "4A" });
  expect(tool?.received("book")).toHaveLength(1);
  expect(await peerOf({ ...ours, admin })).toMatchObject({ state: PeerState.CONNECTED, imports: ["external:booking"] });
});
