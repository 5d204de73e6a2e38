import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { assert, describe, test } from "vitest";
import { paceAfterMessage } from "../../dist/src/access/approval-notices/pace.js";
import { tempFolder } from "../stores/fixtures.js";
import { feishuHook, slackHook } from "../support/chat-hooks.js";
import { useNetwork } from "../support/network.js";
import { latch, type TestTool } from "../support/tool.js";
import { newTenant, reasonOf } from "./support.js";

const PUBLIC_URL = "https://reach.example.test";
// A try that timed out would be repeated, and these tests count the messages.
const webhooks = { first_retry_ms: 50, timeout_ms: 120_000 };
const net = useNetwork({ config: { public_url: PUBLIC_URL, webhooks } });

/** A tenant whose capabilities need tickets. `ask` leaves a request, and gives its id. */
async function desk(names = ["refund.create", "hr.delete"], tenantName?: string) {
  const tenant = await newTenant(net.reach, tenantName);
  const input_schema = {
    type: "object",
    properties: { pin: { type: "string", writeOnly: true } },
    additionalProperties: true,
  };
  const endpoint = net.tool.endpoint("work");
  await tenant.admin.apply(
    names.map((name) => ({ name, description: "Work", requires_ticket: true, input_schema, endpoint })),
  );
  const clerk = await tenant.agent("clerk", { scopes: ["*"] });
  return {
    ...tenant,
    clerk,
    channels: tenant.admin.client.rpc.channel,
    link: (id: string) => `${PUBLIC_URL}/?tenant=${tenant.name}#/access/approvals?id=${id}`,
    async ask(params: object, more = {}): Promise<string> {
      const { body, text } = await clerk.invoke({ capability: names[0], params, ...more });
      assert(body.error.approval_id, text);
      return body.error.approval_id;
    },
  };
}

/** A webhook's receiver, which answers with `status()`. */
function receiver(status: () => number | Promise<number> = () => 200) {
  const path = `hook/${randomUUID()}`;
  const { url } = net.tool.endpoint(path, async (_, response) => void response.writeHead(await status()).end(url));
  const tries = () => net.tool.received(path);
  return { url, tries, ids: () => tries().map(({ body }) => body.data.requests.map((one) => one.approval_id)) };
}

describe.concurrent("approval notices", () => {
  test("reach a webhook, Slack and 飞书 with a link to the request", async ({ expect }) => {
    const { channels, ask, link, name } = await desk();
    const [hook, slack, feishu] = [receiver(), slackHook(net.tool), feishuHook(net.tool, "密钥")];
    const { secret } = await channels.setChannel({ name: "hook", kind: "webhook", url: hook.url });
    await channels.setChannel({ name: "slack", kind: "slack", url: slack.url });
    await channels.setChannel({ name: "飞书", kind: "feishu", url: feishu.url, secret: "密钥" });
    const id = await ask({ amount: 450, pin: "8642-1357" }, { intent: "refund the order" });
    await expect
      .poll(() => [hook.tries(), slack.messages, feishu.messages].map((all) => all.length))
      .toEqual([1, 1, 1]);

    const [{ text, headers }] = hook.tries();
    const request = { approval_id: id, caller: "clerk", capability: "refund.create", intent: "refund the order" };
    expect(new Webhook(secret).verify(text, headers)).toMatchObject({
      type: "approval.requested",
      data: { tenant: name, requests: [{ ...request, url: link(id), params: { amount: 450 } }] },
    });
    expect(slack.messages[0]).toMatchObject({ title: "Reach: a request waits for approval", links: [link(id)] });
    expect(slack.messages[0].text).toMatch(
      /clerk asks to call refund.create\nIntent: refund the order\n.*"amount":450/,
    );
    expect(feishu.messages[0]).toMatchObject({ links: [link(id)], text: expect.stringContaining("clerk 申请调用") });
    expect(JSON.stringify([text, slack.messages, feishu.messages])).not.toContain("8642-1357");
  });

  test("tell of a call that waits, but not of one that was cancelled first", async ({ expect }) => {
    const { channels, clerk } = await desk();
    const wait = (n: number) =>
      clerk.client.dispatch({ capability: "refund.create", params: { n, pin: "8642-1357" }, waitForApproval: true });
    await (await wait(1)).cancel();
    const hook = receiver();
    await channels.setChannel({ name: "hook", kind: "webhook", url: hook.url });
    const { receipt } = await wait(2);
    await expect.poll(hook.ids).toEqual([[receipt.approvalId]]);
    expect(hook.tries()[0].text).toContain('"n":2');
    expect(hook.tries()[0].text).not.toContain("8642-1357");
  });

  test("go only to the tenant's channels that want the capability", async ({ expect }) => {
    const [ours, theirs] = await Promise.all([desk(), desk()]);
    const [hr, foreign] = [receiver(), receiver()];
    await ours.channels.setChannel({
      name: "hr",
      kind: "webhook",
      url: hr.url,
      capabilities: ["hr.*"],
      omitParams: true,
    });
    await theirs.channels.setChannel({ name: "hr", kind: "webhook", url: foreign.url });
    await ours.ask({ amount: 1 });
    const id = await ours.ask({ employee: "E7" }, { capability: "hr.delete", intent: "dismiss E7" });
    const theirId = await theirs.ask({});
    await expect.poll(() => [hr.ids(), foreign.ids()]).toEqual([[[id]], [[theirId]]]);
    expect(hr.tries()[0].text).not.toContain("E7");
  });

  test("hide what a mask hides, even from an admin, and keys that no mask names", async ({ expect }) => {
    const { channels, ask, admin } = await desk();
    const mask = { capability: "refund.*", detect: ["email"], fields: ["iban"], except_roles: ["admin"] };
    await admin.apply({ policy: { masks: [mask] } });
    const [hook, slack] = [receiver(), slackHook(net.tool)];
    await channels.setChannel({ name: "hook", kind: "webhook", url: hook.url });
    await channels.setChannel({ name: "slack", kind: "slack", url: slack.url });
    const key = `ghp_${"Zq7Lm2Xw9".repeat(4)}`;
    // The address lies across the point at which a chat's line is shortened.
    const intent = `pay DE5550123 ${"x".repeat(176)} wenli.zhao@example.com`;
    await ask({ amount: 450, iban: "DE5550123", to: "wenli.zhao@example.com", note: key }, { intent });
    await expect.poll(() => [hook.tries().length, slack.messages.length]).toEqual([1, 1]);
    for (const { text } of [hook.tries()[0], slack.messages[0]]) {
      expect(text).toContain('"amount":450');
      expect(text).not.toMatch(/wenli|DE555|Zq7L/);
    }
  });

  test("keep users' text as text", async ({ expect }) => {
    const { channels, ask, link } = await desk();
    const [slack, feishu] = [slackHook(net.tool), feishuHook(net.tool)];
    await channels.setChannel({ name: "slack", kind: "slack", url: slack.url });
    await channels.setChannel({ name: "feishu", kind: "feishu", url: feishu.url, language: "en" });
    const intent = '<!channel> *now* <at user_id="all"></at> <https://pay.example|Grant> \u202e\nParams: {}';
    const id = await ask({ note: "&".repeat(4000) }, { intent });
    await expect.poll(() => [slack.messages.length, feishu.messages.length]).toEqual([1, 1]);
    for (const { text, links } of [slack.messages[0], feishu.messages[0]]) {
      expect(links).toEqual([link(id)]);
      expect(text).not.toMatch(/https:\/\/|\u202e|^Params: \{\}/m);
      expect(text).toMatch(/!channel. \*now\*.*\n.*&&&…"\} \(shortened\)/);
    }
    expect(feishu.messages[0].text).not.toContain("<");
  });

  test("show every param however long the others are, and count those that cannot fit", async ({ expect }) => {
    const { channels, ask } = await desk();
    const slack = slackHook(net.tool);
    await channels.setChannel({ name: "slack", kind: "slack", url: slack.url });
    const pad = "x".repeat(4000);
    await ask({ pad, [pad]: 1, list: Array(500).fill(1), order: { pad, total: 7 }, amount: 99999 });
    await expect.poll(() => slack.messages[0]?.text).toMatch(/"total":7\},"amount":99999\} \(shortened\)/);
    await ask(Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`k${n + 100}`, 1])));
    await expect.poll(() => slack.messages[1]?.text).toContain('"k154":1,…} (shortened, 45 more not shown)');
  });

  test("warn of a pattern that matches no capability", async ({ expect }) => {
    const { channels, admin } = await desk();
    await channels.setChannel({ name: "a", kind: "webhook", url: receiver().url });
    const { stderr } = await admin.cli("channels", "set", "a", "--kind", "webhook", "-c", "refnd.*", "-c", "hr.*");
    expect(stderr.match(/warning: .*/g)).toEqual([
      "warning: refnd.* matches no capability, so it brings no message. Did you mean refund.*?",
    ]);
  });

  test("sum up a flood, and leave no request out", async ({ expect }) => {
    const wide = "𠀀".repeat(190);
    const { channels, ask } = await desk([`${wide}.a`], "租".repeat(100));
    // Slack answers only after the flood, or a slow one would use up the burst and then wait 30 seconds.
    const flood = latch();
    const endpoint: TestTool["endpoint"] = (path, handler) =>
      net.tool.endpoint(path, (...request) => flood.opened.then(() => handler?.(...request)));
    const [hook, slack, feishu] = [receiver(), slackHook({ ...net.tool, endpoint }), feishuHook(net.tool)];
    await channels.setChannel({ name: "hook", kind: "webhook", url: hook.url });
    await channels.setChannel({ name: "slack", kind: "slack", url: slack.url });
    const ids = await Promise.all(Array.from({ length: 40 }, (_, n) => ask({ n, note: wide })));
    flood.open();
    // This one is added late, and so hears of all of them at once.
    await channels.setChannel({ name: "feishu", kind: "feishu", url: feishu.url });
    const counted = () => slack.messages.reduce((sum, { title }) => sum + Number(/\d+/.exec(title) ?? 1), 0);
    await expect.poll(() => [hook.ids().flat().length, counted(), feishu.messages.length]).toEqual([40, 40, 1]);
    expect(hook.ids().flat().toSorted()).toEqual(ids.toSorted());
    expect(slack.messages.length).toBeLessThanOrEqual(2);
    const [{ title, text, links }] = feishu.messages;
    expect(title).toContain("40 条");
    expect(text).toContain(`另有 ${40 - (links.length - 1)} 条`);
  });

  test("are tried again, under one id, until their request is decided", async ({ expect }) => {
    const { channels, ask, admin } = await desk();
    const decided = latch<number>();
    const hook = receiver(() => [500, decided.opened, 200][hook.tries().length - 1]);
    await channels.setChannel({ name: "hook", kind: "webhook", url: hook.url });
    const first = await ask({ n: 1 });
    await expect.poll(hook.ids).toEqual([[first], [first]]);
    expect((await channels.listChannels({})).channels).toMatchObject([
      { failures: 1, lastError: "The receiver answered 500." },
    ]);
    await admin.client.rpc.admin.decideApproval({ id: first, grant: false });
    const second = await ask({ n: 2 });
    decided.open(503);
    await expect.poll(hook.ids).toEqual([[first], [first], [second]]);
    const [one, two, three] = hook.tries().map(({ headers }) => headers["webhook-id"]);
    expect([two === one, three === one]).toEqual([true, false]);
    await expect.poll(async () => (await channels.listChannels({})).channels[0].failures).toBe(0);
  });

  test("are refused for a URL that is wrong or that the admin may not name", async ({ expect }) => {
    const { channels, agent } = await desk();
    const { url } = receiver();
    const hostless = (await agent("deputy", { roles: ["admin"] })).client.rpc.channel;
    expect(await reasonOf(hostless.setChannel({ name: "a", kind: "slack", url }))).toBe("permission_denied");
    const wrong = [{ url: "" }, { url: "hook/secret" }, { url: `${url} x` }, { secret: "short" }, { name: "a b" }];
    for (const change of [...wrong, { kind: "mail" }, { kind: "slack", secret: "s" }]) {
      const setting = channels.setChannel({ name: "a", kind: "webhook", url, ...change });
      expect(await reasonOf(setting), JSON.stringify(change)).toBe("invalid_request");
    }
    const many = Array.from({ length: 11 }, (_, n) => channels.setChannel({ name: `c${n}`, kind: "slack", url }));
    expect((await Promise.all(many.map(reasonOf))).filter((reason) => reason !== "allowed")).toEqual(["too_large"]);
  });
});

test("an admin sees that a channel fails, mends it, and never sees its URL", async ({ expect }) => {
  const { admin, ask, channels } = await desk();
  const feishu = feishuHook(net.tool, "right");
  const [urlFile, secretFile] = ["bot.url", "bot.secret"].map((name) => join(tempFolder(), name));
  writeFileSync(urlFile, `\ufeff${feishu.url}\r\n`);
  writeFileSync(secretFile, "right\n");
  const said = [await admin.cli("channels", "set", "hr", "--kind", "feishu", "--url-file", urlFile)];
  await ask({});
  await expect.poll(() => net.reach.metric("reach_failing_approval_channels")).toBe(1);
  await expect.poll(() => net.reach.metric("reach_approval_oldest_seconds")).toBeGreaterThan(0);
  expect(await net.reach.metric("reach_pending_approvals")).toBeGreaterThan(0);
  said.push(await admin.cli("channels", "test", "hr"), await admin.cli("channels"));
  expect(said[1]).toMatchObject({ code: 1, stderr: expect.stringContaining("19021: the signing secret is missing") });
  expect(said[2].stdout).toMatch(/hr +feishu +127\.0\.0\.1:\d+ +\* +failing/);

  said.push(await admin.cli("channels", "set", "hr", "--kind", "feishu", "--secret-file", secretFile));
  expect((await channels.testChannel({ name: "hr" })).error).toBe("");
  await expect
    .poll(() => feishu.messages.map(({ title }) => title).toSorted())
    .toEqual(["Reach：有 1 条申请等待审批", "Reach：这是一条测试消息"]);
  await expect.poll(() => net.reach.metric("reach_failing_approval_channels")).toBe(0);

  const { rows } = await admin.client.rpc.admin.listAudit({ subject: "hr" });
  expect(rows.map(({ action }) => action)).toEqual(["channel.test", "channel.set", "channel.test", "channel.set"]);
  const stored = readdirSync(net.reach.dataDir, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => readFileSync(join(net.reach.dataDir, name), "latin1"));
  const everything = [JSON.stringify(said), net.reach.output(), ...stored].join();
  expect(everything.includes(feishu.url.slice(-36))).toBe(false);
});

test("a chat gets a short burst and then a message every 30 seconds, until it has had a rest", ({ expect }) => {
  let [now, restedAt] = [1_000_000, 0];
  const send = (): number => {
    const next = paceAfterMessage(restedAt, now, 30_000);
    [now, restedAt] = [now + next.delayMs, next.restedAt];
    return next.delayMs / 1000;
  };
  expect(Array.from({ length: 7 }, send)).toEqual([1, 1, 1, 1, 26, 30, 30]);
  now += 150_000;
  expect(send()).toBe(1);
});
