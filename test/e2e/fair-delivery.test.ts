import { describe, test } from "vitest";
import { useStage } from "../support/cast.js";
import { latch, type ToolHandler } from "../support/tool.js";

// What hangs here hangs for longer than a test may take, so a call or a webhook that had to wait for it fails the test.
const stage = useStage({ config: { limits: { admitted_bytes: 8_000_000 }, webhooks: { timeout_ms: 120_000 } } });

const times = <Value>(count: number, make: (n: number) => Promise<Value>) =>
  Promise.all(Array.from({ length: count }, (_, n) => make(n)));

describe("a circuit breaker", () => {
  const faults: Record<string, ToolHandler> = {
    hang: () => undefined,
    reset: (_, response) => void response.destroy(),
    502: (_, response) => void response.writeHead(502).end(),
  };

  test.for(Object.keys(faults))("that one caller's params open (%s) lets the others in", async (fault, { expect }) => {
    const { domain, capability, caller, another, endpoint } = await stage.cast();
    const received = await endpoint((request, response) => (request.body.bad ? faults[fault](request, response) : {}), {
      timeout_ms: fault === "hang" ? 1500 : 60_000,
    });
    const [invoker, dispatcher] = [await another("invoker"), await another("dispatcher")];
    const bad = { capability, params: { bad: true } };
    const openIt = async () => {
      await times(5, () => caller.invoke(bad));
      await expect.poll(async () => (await caller.invoke(bad)).body.error.reason).toBe("no_provider");
    };
    await openIt();
    expect((await invoker.invoke({ capability })).body.status).toBe("success");
    expect(received().at(-1)?.body).toEqual({});

    await openIt();
    await times(70, () => caller.post("/v1/dispatch", bad));
    expect((await (await dispatcher.client.dispatch({ capability })).wait()).status).toBe("success");
    await stage.reach.operator.client.rpc.context.freeStorage({ agent: `${domain}-caller` });
  });

  test("opens for everyone once five callers have failed, and any answer closes it", async ({ expect }) => {
    const { capability, caller, another, endpoint } = await stage.cast();
    let down = true;
    await endpoint(({ body }, response) => (down || body.bad ? void response.writeHead(502).end() : {}));
    const clumsy = await another("clumsy");
    const failing = [clumsy, ...(await times(4, (n) => another(`failing${n}`)))];
    await Promise.all(failing.map((agent) => agent.invoke({ capability })));
    // If the first pause is over already, one newcomer probes, fails and begins another.
    let newcomers = 0;
    const asNewcomer = async () =>
      (await (await another(`new${newcomers++}`)).invoke({ capability })).body.error.reason;
    await expect.poll(asNewcomer).toBe("no_provider");
    down = false;
    // The one that asks first each time would use up every probe, if there were only one.
    await expect
      .poll(async () => {
        await clumsy.invoke({ capability, params: { bad: true } });
        return (await caller.invoke({ capability })).body.status;
      })
      .toBe("success");
    expect((await failing[1].invoke({ capability })).body.status).toBe("success");
  });
});

describe.concurrent("an offer's slots", () => {
  test.for([
    { served: "an endpoint", path: "dispatch" },
    { served: "an endpoint", path: "invoke" },
    { served: "an instance", path: "dispatch" },
    { served: "an instance", path: "invoke" },
  ])("at $served are not all held by one caller's hanging $path calls", async ({ served, path }, { expect }) => {
    const { capability, caller, another, endpoint, provide } = await stage.cast();
    const work = latch<object>();
    let hanging = 0;
    const answer = (params) => (params.hang && ++hanging ? work.opened : {});
    if (served === "an endpoint") await endpoint(({ body }) => answer(body));
    else await provide(({ params }) => answer(params), { max_concurrency: 1000 });
    const sent = times(100, (n) =>
      caller.post(`/v1/${path}`, { capability, params: { hang: true }, request_id: `r${n}` }),
    );
    await expect.poll(() => hanging).toBe(29);
    const other = await another("other");
    const invoked = await times(5, () => other.client.invoke({ capability }));
    const dispatched = await times(5, async () => (await other.client.dispatch({ capability })).wait());
    expect([...invoked, ...dispatched].map(({ status }) => status)).toEqual(Array(10).fill("success"));
    expect(hanging).toBe(29);
    work.open({});
    await sent;
    await expect.poll(() => hanging).toBe(100);
  });

  test("of which there are two are all a lone caller's, until the capability has had another", async ({ expect }) => {
    const { capability, caller, another, endpoint } = await stage.cast();
    let work = latch<object>();
    const received = await endpoint(({ body }) => (body.hang ? work.opened : {}), { max_concurrency: 2 });
    const hang = () => times(3, () => caller.client.dispatch({ capability, params: { hang: true } }));
    const alone = await hang();
    await expect.poll(received).toHaveLength(2);
    work.open({});
    await Promise.all(alone.map((call) => call.wait()));
    const other = await another("other");
    await other.client.invoke({ capability });
    // Callers are known from the totals, which a report brings up to date.
    await stage.reach.operator.client.rpc.report.getUsage({});

    work = latch();
    await hang();
    await expect.poll(received).toHaveLength(5);
    expect((await other.client.invoke({ capability })).status).toBe("success");
    expect(received()).toHaveLength(6);
    work.open({});
  });

  test("within its qps reach an invoke, though another caller's backlog uses them up", async ({ expect }) => {
    const { domain, capability, caller, another, endpoint } = await stage.cast();
    await endpoint(undefined, { qps: 2 });
    const other = await another("other");
    await times(60, () => caller.post("/v1/dispatch", { capability }));
    expect((await other.invoke({ capability })).body.status).toBe("success");
    await stage.reach.operator.client.rpc.context.freeStorage({ agent: `${domain}-caller` });
  });
});

test.for(["queued", "started at once"])(
  "large dispatches that are %s stay within their caller's share of memory, and hold up nobody else",
  async (kind, { expect }) => {
    const { capability, caller, another, endpoint, declare } = await stage.cast();
    const work = latch<object>();
    const seen: number[] = [];
    const serve = () => endpoint(({ body }) => (body.n === undefined ? {} : seen.push(body.n) && work.opened));
    const text = "x".repeat(400_000);
    await (kind === "queued" ? declare() : serve());
    for (let n = 0; n < 8; n++) await caller.client.dispatch({ capability, params: { n, text } });
    if (kind === "queued") await serve();
    await expect.poll(() => seen.toSorted()).toEqual([0, 1]);
    const other = await another("other");
    expect((await (await other.client.dispatch({ capability, params: { text } })).wait()).status).toBe("success");
    expect(seen).toHaveLength(2);
    work.open({});
    await expect.poll(() => seen.toSorted()).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  },
);

test("ninety agents' hanging receivers hold up no webhook of their own tenant or another", async ({ expect }) => {
  const { reach, tool } = stage;
  const { domain, capability, caller, provider, declare, another } = await stage.cast();
  await declare();
  const answers = latch<object>();
  const stuck = tool.endpoint("stuck", () => answers.opened).url;
  for (let agents = 0; agents < 90; agents += 10) {
    await times(10, async (n) => {
      const { event } = (await another(`stuck${agents + n}`)).client.rpc;
      await times(6, (lane) => event.createSubscription({ capability, callbackUrl: `${stuck}?${lane}` }));
    });
  }
  await provider.client.publish({ capability, type: "done" });
  await expect.poll(() => tool.received("stuck").length).toBeGreaterThanOrEqual(360);

  const neighbour = await reach.agent("neighbour", { tenant: "other", roles: ["admin"], hosts: [tool.host] });
  const quick = { name: `${domain}.quick`, description: "Quick", endpoint: tool.endpoint("quick") };
  await Promise.all([reach.operator.apply(quick), neighbour.apply(quick)]);
  const call = { capability: quick.name, callback_url: tool.endpoint("prompt").url };
  await times(20, (n) => (n % 2 ? caller : neighbour).invoke(call));
  await expect.poll(() => tool.received("prompt")).toHaveLength(20);
  answers.open({});
  await expect.poll(() => tool.received("stuck")).toHaveLength(540);
});

test("an agent has at most 16 webhook subscriptions to one capability", async ({ expect }) => {
  const { capability, caller, declare } = await stage.cast();
  await declare();
  const subscribe = (n: number) =>
    caller.client.rpc.event.createSubscription({ capability, callbackUrl: `${stage.tool.url}/${n}` });
  await times(16, subscribe);
  await expect(subscribe(16)).rejects.toThrow("16 to one capability");
  await subscribe(0);
});
