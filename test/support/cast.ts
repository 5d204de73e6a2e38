import { afterAll, beforeAll, expect } from "vitest";
import type { Feed, Handler, ProvideOptions, Provider } from "../../dist/src/sdk/index.js";
import { type ReachOptions, startReach, type TestReach } from "./reach.js";
import { startTool, type TestTool, type ToolHandler } from "./tool.js";

let casts = 0;

/** A capability name, a caller and a provider that no other test uses. */
export async function newCast(reach: TestReach, tool: TestTool, providers: Provider[]) {
  const domain = `cast${++casts}`;
  const capability = `${domain}.work`;
  const form = { name: capability, description: "Do some work" };
  const rights = { scopes: [`${domain}.*`], hosts: [tool.host] };
  const [caller, provider] = await Promise.all([
    reach.agent(`${domain}-caller`, rights),
    reach.agent(`${domain}-provider`, { ...rights, provide: [`${domain}.*`] }),
  ]);
  async function provide(handler: Handler, keys = {}, options: ProvideOptions = {}, client = provider.client) {
    const serving = await client.provide({ ...form, ...keys }, handler, options);
    providers.push(serving);
    return serving;
  }
  return {
    domain,
    capability,
    caller,
    provider,
    provide,
    /** Another agent that may call the capability. */
    another: (name: string) => reach.agent(`${domain}-${name}`, rights),
    /** Declares the capability, with no instance to serve it. */
    declare: (keys = {}) => provider.apply({ ...form, agent: `${domain}-provider`, ...keys }),
    /** Serves the capability by an endpoint, and gives a reader of what has reached it. */
    async endpoint(handler?: ToolHandler, keys = {}) {
      await reach.operator.apply({ ...form, endpoint: tool.endpoint(capability, handler), ...keys });
      return () => tool.received(capability);
    },
    /** A REST receipt, as it is now. */
    receipt: async (requestId: string) => (await caller.get(`/v1/calls/${requestId}`)).body,
    /** A REST receipt, once the call has ended. */
    ended: async (requestId: string) => (await caller.get(`/v1/calls/${requestId}?timeout_ms=60000`)).body,
  };
}

/** One server and one tool for all of a file's tests. */
export function useStage(options?: ReachOptions) {
  const providers: Provider[] = [];
  const stage = {
    reach: undefined as unknown as TestReach,
    tool: undefined as unknown as TestTool,
    cast: () => newCast(stage.reach, stage.tool, providers),
  };
  beforeAll(async () => {
    [stage.reach, stage.tool] = await Promise.all([startReach(options), startTool()]);
  });
  afterAll(async () => {
    await Promise.all(providers.map((provider) => provider.close({ graceMs: 0 })));
    await Promise.all([stage.reach.stop(), stage.tool.stop()]);
    expect(stage.reach.output()).not.toContain('"level":"error"');
  });
  return stage;
}

/** The next items of a feed, which is then closed. */
export async function take<Item>(feed: Feed<Item>, count: number): Promise<(Item & { cursor: string })[]> {
  const items = [];
  for await (const item of feed) if (items.push(item) === count) break;
  return items;
}

/** Posts as an endpoint that answered 202 would, with the token of the request that it got. */
export async function callBack({ headers }: { headers: Record<string, unknown> }, body: unknown) {
  const response = await fetch(headers["reach-callback-url"] as string, {
    method: "POST",
    headers: { authorization: `Bearer ${headers["reach-callback-token"]}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  return { status: response.status, body: await response.json() };
}

export const answer202: ToolHandler = (_, response) => void response.writeHead(202).end();
