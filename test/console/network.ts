import { Period } from "../../gen/reach/v1/admin_pb.js";
import type { Stage } from "./stage.js";

export const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
export const BIG = "1234567890123456789";

const crm = { type: "personal_key", agents: ["*"], url_prefixes: ["https://crm.example/v1"] };
export const CONFIG = { trace_url: "https://traces.example/trace/{trace_id}", credentials: { crm } };

/** Puts a little of everything on a server that has `CONFIG`, all made by real calls. */
export async function startNetwork({ reach, tool }: Stage) {
  const declare = (name: string, description: string, more = {}) => ({
    name,
    description,
    endpoint: tool.endpoint(name),
    ...more,
  });
  await reach.operator.apply([
    declare("parcel.track", "Track a parcel", {
      effect: "read",
      domain: "orders",
      example_queries: ["where is my parcel", "我的快递到哪儿了"],
      input_schema: {
        type: "object",
        properties: { waybill: { type: "integer" }, speed: { enum: ["slow", "fast"] }, note: { type: "string" } },
        required: ["waybill"],
      },
      aliases: { waybill: ["tracking_no"] },
      cost_per_call: 0.25,
    }),
    declare("notes.echo", `Echo a note ${MARKUP}`),
    declare("export.orders", "Export the orders as a spreadsheet file"),
    declare("export.purchases", "Export the orders as a spreadsheet"),
    declare("refund.create", "Refund a payment", { requires_ticket: true }),
    declare("payroll.run", "Pay the salaries", {
      endpoint: tool.endpoint("payroll", (_, response) => void response.writeHead(400).end("no funds")),
    }),
    declare("bank.transfer", "Wire money", {
      endpoint: tool.endpoint("bank", (_, response) => void response.destroy()),
    }),
    { name: "print.label", description: "Print a shipping label" },
    ...Array.from({ length: 55 }, (_, index) => declare(`zone.z${100 + index}`, `q${index}x`, { domain: "zones" })),
  ]);
  await reach.operator.apply({ policy: { roles: { support: { scopes: ["parcel.*", "notes.*", "refund.*"] } } } });
  const [alice, bob, planner] = await Promise.all([
    reach.agent("alice", { roles: ["support"], hosts: [tool.host] }),
    reach.agent("bob", { scopes: ["*"] }),
    reach.agent("planner", { scopes: ["*"], provide: ["trip.*"] }),
  ]);
  const provider = await planner.client.provide({ name: "trip.plan", description: "Plan a trip" }, async () => {
    await planner.client.invoke({ capability: "export.orders" });
    return "planned";
  });
  await reach.operator.client.rpc.admin.setBudget({ agent: "alice", per: Period.MONTH, calls: 100 });

  await alice.client.rpc.connection.setConnectionKey({ target: { credential: "crm" }, key: "a key of her own" });
  await alice.client.context.put({ sessionId: "s", fields: {} });

  const hook = { works: false };
  const callback = tool.endpoint("hook", (_, response) => void response.writeHead(hook.works ? 200 : 410).end()).url;
  const callId = async (answer: Promise<{ body: { call_id?: string }; text: string }>) => {
    const { body, text } = await answer;
    if (!body.call_id) throw new Error(text);
    return body.call_id;
  };
  const calls = {
    routed: await callId(
      alice.invoke(
        `{"intent": "where is my parcel", "params": {"tracking_no": ${BIG}, "mood": "cross"},
          "session_id": "chat-1", "callback_url": "${callback}"}`,
      ),
    ),
    markup: await callId(alice.invoke({ capability: "notes.echo", intent: MARKUP, params: { note: MARKUP } })),
    failed: await callId(bob.invoke({ capability: "payroll.run" })),
    unknown: await callId(bob.invoke({ capability: "bank.transfer" })),
    parent: await callId(bob.invoke({ capability: "trip.plan" })),
    queued: await callId(bob.post("/v1/dispatch", { capability: "print.label" })),
  };
  await alice.invoke({ intent: "weather forecast" });
  await bob.invoke({ intent: "xylophone tuning" });
  await alice.invoke({ capability: "refund.create", params: { amount: 38 } });
  await alice.client.feedback({ intent: "has the courier been", capability: "parcel.track" });
  await reach.operator.client.rpc.federation.addExport({ peer: "acme", patterns: ["export.*"] });

  return { reach, tool, alice, bob, calls, hook, stop: () => provider.close() };
}

export type Network = Awaited<ReturnType<typeof startNetwork>>;
