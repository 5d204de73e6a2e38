import { randomUUID } from "node:crypto";
import type { TestContext } from "vitest";
import type { TestReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import type { Driver } from "./drivers.js";

/** A tenant of its own, with a caller and a provider that each reach the server through a network that can fail. */
export async function createScene(reach: TestReach, driver: Driver, { expect, onTestFinished }: TestContext) {
  const tenant = `t-${randomUUID()}`;

  async function join(name: string, retry_for_ms = 60_000, on = driver) {
    const agent = await reach.agent(name, { tenant, scopes: ["*"], provide: ["*"] });
    const network = await startTcpProxy(reach.port);
    onTestFinished(() => network.stop());
    const url = `http://127.0.0.1:${network.port}`;
    return Object.assign(on.client({ url, token: agent.token, retry_for_ms }), { network, agent });
  }

  const [caller, provider] = await Promise.all([join("caller"), join("provider")]);
  return {
    reach,
    driver,
    expect,
    tenant,
    join,
    caller,
    provider,
    /** Waits until the provider's handlers have seen exactly this. */
    logged: (...entries: string[]) => expect.poll(() => provider("log")).toEqual(entries),
    /** A call of the caller's, read past its network. */
    receipt: async (requestId: string) => (await caller.agent.get(`/v1/calls/${requestId}`)).body,
  };
}

export type Scene = Awaited<ReturnType<typeof createScene>>;
export type Behaviours = Record<string, (scene: Scene) => Promise<void>>;
