import { setMaxListeners } from "node:events";
import { request as httpRequest } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent, Answer, Rights, TestReach } from "../../test/support/reach.js";
import { startTool, type TestTool } from "../../test/support/tool.js";

/** An agent that behaves well. */
export interface Neighbour {
  agent: Agent;
  tool: TestTool;
  /** Invokes a capability, `echo` by default, and rejects unless that succeeds. */
  call(capability?: string): Promise<void>;
}

export interface Scene {
  reach: TestReach;
  echoUrl: string;
  /** For tools and receivers that misbehave. */
  tool: TestTool;
  /** An agent of the tenant that is pressed, and one of another. */
  neighbours: Neighbour[];
  ended: AbortSignal;
  /** How the pressing agent's requests ended. */
  outcomes: Map<string, number>;
  note(outcome: string): void;
  /** Makes an agent in the first neighbour's tenant. */
  agent(name: string, rights?: Rights): Promise<Agent>;
  /** Declares a capability in both tenants. */
  serve(name: string, endpoint: object, terms?: object): Promise<void>;
  /** Keeps so many requests under way until the scenario ends. Each gives its outcome. */
  repeat(atOnce: number, request: () => Promise<string>): Promise<void>;
  /** Posts ready bytes and discards the answer, so that this process stays free to time the neighbours. */
  post(agent: Agent, path: string, body: Buffer, type?: string): Promise<string>;
}

export function expectStatus({ status, text }: Answer, expected: number): void {
  if (status !== expected) throw new Error(`${status} ${text.slice(0, 300)}`);
}

export async function createScene(reach: TestReach, echoUrl: string, ended: AbortSignal): Promise<Scene> {
  setMaxListeners(0, ended);
  const tool = await startTool();
  const hosts = ["127.0.0.1:*"];
  const tenants = ["shop", "other"];
  const admins = await Promise.all(tenants.map((tenant) => reach.agent("boss", { tenant, roles: ["admin"], hosts })));
  const serve: Scene["serve"] = async (name, endpoint, terms) => {
    for (const admin of admins) await admin.apply({ name, description: name, endpoint, ...terms });
  };
  await serve("echo", { type: "http", url: `${echoUrl}/echo` });
  const neighbours: Neighbour[] = [];
  for (const tenant of tenants) {
    const agent = await reach.agent("steady", { tenant, scopes: ["*"], provide: ["steady.*"], hosts });
    const call: Neighbour["call"] = async (capability = "echo") =>
      expectStatus(await agent.invoke({ capability, params: { n: 1 } }), 200);
    await call();
    neighbours.push({ agent, tool, call });
  }
  const outcomes = new Map<string, number>();
  const note = (outcome: string): void => void outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);

  return {
    reach,
    echoUrl,
    tool,
    neighbours,
    ended,
    outcomes,
    note,
    serve,
    agent: (name, rights) => reach.agent(name, { tenant: "shop", ...rights }),
    async repeat(atOnce, request) {
      async function loop(): Promise<void> {
        while (!ended.aborted) {
          const outcome = await request().catch(() => "cut off");
          note(ended.aborted ? "under way" : outcome);
          await sleep(10);
        }
      }
      await Promise.all(Array.from({ length: atOnce }, loop));
    },
    post: ({ token }, path, body, type = "application/json") =>
      new Promise((resolve, reject) => {
        const headers = { authorization: `Bearer ${token}`, "content-type": type };
        const sent = httpRequest(reach.url + path, { method: "POST", headers, signal: ended }, (response) => {
          let head = "";
          response.on("data", (chunk: Buffer) => {
            if (head.length < 1000) head += chunk.toString("utf8", 0, 1000);
          });
          response.on("error", reject).on("end", () => {
            const [, reason] = /"(?:reason|code)":"(\w+)"/.exec(head) ?? [];
            resolve(reason ?? "answered");
          });
        });
        sent.on("error", reject).end(body);
      }),
  };
}
