import type { ExpectStatic } from "vitest";
import type { Agent } from "../support/reach.js";
import type { Loose } from "./support.js";

/** Calls server-everything's tools that ask or need a task, all at once or, where the server is shared, in turn. */
export async function expectEverythingToAsk(expect: ExpectStatic, agent: Agent, prefix: string, atOnce: boolean) {
  async function said(tool: string, params: object, content?: object): Promise<string> {
    const asked: string[] = [];
    const onQuestion = ({ message, url }: Loose) => {
      asked.push(url ?? message);
      return { action: "accept", content } as const;
    };
    const { contentJson } = await agent.client.invoke({ capability: prefix + tool, params, onQuestion });
    return `${asked.join(" ")} ${contentJson}`;
  }
  const url = "https://example.com/consent";
  const calls = [
    async () => expect(await said("trigger-elicitation-request", {}, { name: "Ada" })).toMatch(/Name: Ada/),
    async () =>
      expect(await said("trigger-url-elicitation", { url })).toMatch(/^https:\/\/example.com\/consent .*completed/),
    async () =>
      expect(await said("trigger-url-elicitation", { url: `${url}2`, errorPath: true })).toMatch(
        /^https:\/\/modelcontextprotocol.io https:\/\/example.com\/consent2 .*completed/,
      ),
    async () =>
      expect(
        await said("simulate-research-query", { topic: "python", ambiguous: true }, { interpretation: "snake" }),
      ).toMatch(/multiple interpretations.*Research Report: python \(snake\)/),
  ];
  if (atOnce) await Promise.all(calls.map((call) => call()));
  else for (const call of calls) await call();
}
