import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UserError } from "../../base/errors.js";
import type { ReachClient } from "../../sdk/client.js";
import { RefusedError, WaitEndedError } from "../../sdk/errors.js";
import type { CallRequest, Receipt } from "../../sdk/types.js";
import { print } from "../output.js";
import { percent } from "../table.js";
import { openInbox } from "./inbox.js";
import type { Program } from "./shop.js";

export interface Stage {
  /** The agent `shop-assistant`, with the rights that the shop's policy gives it. */
  assistant: ReachClient;
  admin: ReachClient;
  clientOf(agent: string): Promise<ReachClient>;
  toolsUrl: string;
  startCopywriter(): Promise<Program>;
}

const STOPS: [title: string, visit: (stage: Stage) => Promise<void>][] = [
  ["An agent says what it needs, and Reach finds the tool · 说出需求，Reach 找到工具", match],
  ["In a close race Reach asks, and does not guess · 拿不准就问，不猜", closeRace],
  ["A write runs once it is confirmed, and Reach learns the words · 写操作先确认，说法只需教一次", confirmation],
  ["What should not run does not · 不该执行的，不会执行", refusals],
  ["A resend never runs twice · 重发不会重复执行", resend],
  ["A large refund waits for a person, and then runs once · 大额退款先等人批准，只执行一次", approval],
  ["A caller may stop waiting, and collect later · 可以先不等，稍后再取结果", slowTool],
  ["A dispatch survives its provider's restart · 提供方重启，任务不丢", restart],
];

/** Every line that it prints is read from a real answer, and a wrong answer ends the tour with an error. */
export async function tour(stage: Stage): Promise<void> {
  for (const [index, [title, visit]] of STOPS.entries()) {
    print("");
    print(`${index + 1}. ${title}`);
    await visit(stage);
  }
}

async function match({ assistant }: Stage): Promise<void> {
  await ask(assistant, "stock.level", { intent: "do we still have this tea in stock?", params: { sku: "TEA-01" } });
  const parcel = { intent: "快递怎么还没送到，现在到哪了", params: { tracking_no: "WB20260001", mood: "着急" } };
  const { unusedParams } = await ask(assistant, "parcel.track", parcel);
  check(unusedParams.join() === "mood", "the invented param to be reported");
  say("The alias tracking_no went in as waybill_id. The invented param mood was dropped, and reported.");

  const order = { intent: "show me the details of order SO100001" };
  const { inferredParams } = await ask(assistant, "order.lookup", order);
  check(inferredParams.join() === "order_id", "the order's id to be taken from the intent");
  say("That tool only reads, so its missing order_id was taken from the intent.");

  const chinese = { intent: "这款茶壶仓库里还剩多少件", params: { sku: "POT-02" } };
  if ((await assistant.route(chinese)).matcher === "words") {
    say(
      "No model could be loaded, so Reach is matching by words alone: it cannot cross languages, and asks more often.",
    );
    return;
  }
  await ask(assistant, "stock.level", chinese);
  say("That tool is described only in English.");
}

async function closeRace({ assistant }: Stage): Promise<void> {
  const intent = "export a spreadsheet for me";
  const { candidates } = await refused(assistant, ["ambiguous"], { intent });
  const top = candidates.slice(0, 3);
  check(top.filter(({ capability }) => capability.startsWith("export.")).length === 3, "the three exports");
  for (const { capability, confidence, description } of top) {
    say(`  ${percent(confidence).padStart(3)}  ${capability.padEnd(16)}  ${description}`);
  }
  say("The agent picks one, and sends again.");
  await ask(assistant, "export.customers", { capability: "export.customers" });
}

async function confirmation({ assistant }: Stage): Promise<void> {
  const cancelling = (order_id: string): CallRequest => ({
    intent: `please cancel order ${order_id}`,
    params: { order_id },
  });
  const first = { ...cancelling("SO100002"), requestId: "cancel-SO100002" };
  const { candidates } = await refused(assistant, ["ambiguous"], first);
  check(candidates[0]?.capability === "order.cancel" && candidates[0].effect === "write", "order.cancel, a write");
  say("The agent confirms: the same request, with the capability named.");
  answered(await assistant.invoke({ ...first, capability: "order.cancel" }));

  const second = cancelling("SO100003");
  show(second);
  const receipt = await assistant.invoke(second);
  check(receipt.chosenBy === "learned", "the wording to have been learned", receipt.chosenBy);
  answered(receipt);
  say("The same words with another order ran at once. Reach has learned them, for this agent alone.");
}

async function refusals({ assistant }: Stage): Promise<void> {
  // Words alone cannot always tell a stray request from a vague one. Neither runs.
  await refused(assistant, ["no_match", "ambiguous"], { intent: "明天会下雨吗" });
  const refund = { order_id: "SO100001", amount: 38 };
  await refused(assistant, ["permission_denied"], { capability: "refund.create", params: refund });
  const sneaky = { waybill_id: "WB20260001", is_admin: true };
  await refused(assistant, ["forbidden_param"], { capability: "parcel.track", params: sneaky });
}

async function resend({ assistant, toolsUrl }: Stage): Promise<void> {
  const params = { to: "one@example.com", subject: "Sorry for the delay" };
  const request = { intent: "email this customer to apologise for the delay", params, requestId: "sorry-SO100001" };
  const first = await ask(assistant, "mail.send", request);
  say("Suppose that answer was lost. The agent sends the same request again, with the same request_id.");
  const second = await ask(assistant, "mail.send", request);
  const outbox = (await (await fetch(`${toolsUrl}/mail/outbox`)).json()) as unknown[];
  check(second.callId === first.callId && outbox.length === 1, "one call and one mail");
  say(`Both got the receipt of call ${first.callId}, and the mailer's outbox holds ${outbox.length} mail.`);
}

async function approval({ admin, clientOf }: Stage): Promise<void> {
  const [clerk, lead, inbox] = await Promise.all([clientOf("refund-clerk"), clientOf("finance-lead"), openInbox()]);
  try {
    await admin.rpc.channel.setChannel({ name: "finance", kind: "webhook", url: inbox.url });
    const params = { order_id: "SO100003", amount: 57 };
    const request = { capability: "refund.create", params, requestId: "refund-SO100003", waitForApproval: true };
    show(request);
    const call = await clerk.dispatch(request);
    const { status, approvalId } = call.receipt;
    check(status === "queued" && approvalId !== "", "the refund to wait for approval", status);
    say(`The policy wants a person for a refund above 50. The call is ${status}, and waits for ${approvalId}.`);

    const notice = await inbox.notice;
    check(notice.approval_id === approvalId, "the approver to be told of this refund", notice.approval_id);
    say("The finance lead is told, here by a webhook. It could be Slack or 飞书:");
    say(`  ${notice.caller} asks to call ${notice.capability} ${JSON.stringify(notice.params)}`);
    say(`  ${notice.url}`);
    const decided = await lead.rpc.admin.decideApproval({ id: notice.approval_id, grant: true });
    say(`${decided.approval?.decidedBy} grants it, and it runs with no further word from the clerk.`);
    answered(await call.wait({ timeoutMs: 60_000 }));

    const again = await clerk.invoke(request);
    const order = await clerk.invoke<{ refunded: number }>({
      capability: "order.lookup",
      params: { order_id: params.order_id },
    });
    check(again.callId === call.callId && order.content.refunded === params.amount, "one refund", order.content);
    say(`The clerk's resend gets the same receipt, and the order shows ${order.content.refunded} refunded.`);
    await admin.rpc.channel.removeChannel({ name: "finance" });
  } finally {
    inbox.close();
  }
}

async function slowTool({ assistant }: Stage): Promise<void> {
  const request = { capability: "report.sales", params: { month: "2026-01" }, timeoutMs: 300 };
  show(request);
  const ended = await assistant.invoke(request).catch((error: unknown) => error);
  check(ended instanceof WaitEndedError, "the wait to end first", ended);
  say(`After ${request.timeoutMs} ms the agent stops waiting. The call is still ${ended.receipt.status}. Later:`);
  answered(await ended.call.wait());
}

async function restart({ assistant, startCopywriter }: Stage): Promise<void> {
  const copywriter = await startCopywriter();
  say("A slow agent, the copywriter, dials in from a process of its own.");
  const request = { capability: "copy.write", params: { product: "Clay teapot" } };
  show(request);
  const call = await assistant.dispatch(request);
  let receipt = call.receipt;
  while (!receipt.progress && ["queued", "running"].includes(receipt.status)) {
    await sleep(50);
    receipt = await assistant.getCall(call.requestId);
  }
  await copywriter.kill();
  say(
    `Accepted at once. While the copywriter is "${receipt.progress?.message}", its process is killed and started again.`,
  );
  await startCopywriter();
  const done = await call.wait({ timeoutMs: 120_000 });
  answered(done);
  say(`That was attempt ${done.attempts}. Reach tries again only because the offer says that it is idempotent.`);
}

/** Invokes, and where Reach will not choose by itself, picks its first candidate as an agent would. */
async function ask(assistant: ReachClient, expected: string, request: CallRequest): Promise<Receipt> {
  show(request);
  const receipt = await assistant.invoke({
    ...request,
    choose([best]) {
      check(best?.capability === expected, `${expected} as the first candidate`, best?.capability);
      say(
        `Reach proposes ${expected}, ${best.effect === "read" ? "but is not sure" : "which changes things"}. The agent confirms it.`,
      );
      return best;
    },
  });
  check(receipt.toolId === expected, expected, receipt.toolId);
  answered(receipt);
  return receipt;
}

async function refused(assistant: ReachClient, reasons: string[], request: CallRequest): Promise<RefusedError> {
  show(request);
  const error = await assistant.invoke(request).catch((thrown: unknown) => thrown);
  check(error instanceof RefusedError && reasons.includes(error.reason), reasons.join(" or "), error);
  say(`✗ ${error.reason}: ${error.message}`);
  return error;
}

function show({ intent, capability, params }: CallRequest): void {
  print("");
  print(`   > ${intent === undefined ? capability : `"${intent}"`}${params ? ` ${JSON.stringify(params)}` : ""}`);
}

function answered({ toolId, elapsedMs, contentJson }: Receipt): void {
  say(`✓ ${toolId}, in ${elapsedMs} ms: ${contentJson}`);
}

function say(line: string): void {
  print(`     ${line}`);
}

function check(holds: boolean, expected: string, got?: unknown): asserts holds {
  if (holds) return;
  const instead = got instanceof Error ? messageOf(got) : JSON.stringify(got);
  throw new UserError(`The demo expected ${expected}${instead ? `, but got: ${instead}` : ""}`);
}
