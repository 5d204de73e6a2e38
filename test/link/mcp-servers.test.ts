import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { expectEverythingToAsk } from "../ecosystem/everything-asks.js";
import { startReach, type TestReach } from "../support/reach.js";
import { isRunning, REGISTERED, startLink, stopLinks } from "./support.js";

let reach: TestReach;
beforeAll(async () => {
  reach = await startReach();
});
afterAll(() => Promise.all([stopLinks(), reach.stop()]));

const node = (...args: string[]) => ({ command: process.execPath, args });
const upstream = (mode: string) => node(resolve("test/link/upstream.mjs"), mode);
const official = (name: string, ...args: string[]) =>
  node(resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args);
const invoke = async (capability: string, params = {}) => (await reach.operator.invoke({ capability, params })).body;
const outcome = (capability: string) => invoke(capability).then((it) => it.status ?? it.error.reason);

describe.concurrent("MCP servers through Link", () => {
  test("serves the official servers from a desktop client's file, and idles under 100 MB with no model", async ({
    expect,
  }) => {
    const { token } = await reach.agent("desktop", { provide: ["everything.*", "files.*"] });
    const mcpServers = {
      everything: { ...official("everything"), autoApprove: [] },
      files: official("filesystem", "."),
    };
    const link = await startLink({
      url: reach.url,
      token,
      file: { globalShortcut: "", mcpServers },
      ready: REGISTERED,
    });
    const said = async (name: string, params: object) => JSON.stringify((await invoke(name, params)).content ?? null);
    await expect.poll(() => said("everything.echo", { message: "你好" })).toContain("Echo: 你好");
    await expect.poll(() => said("files.read_text_file", { path: link.config })).toContain("globalShortcut");
    expect((await invoke("files.read_text_file", { path: "missing" })).error.message).toContain("ENOENT");
    await expect.poll(() => outcome("everything.simulate-research-query")).toBe("invalid_params");
    await expectEverythingToAsk(expect, reach.operator, "everything.", false);

    const residentMb = () =>
      (Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${link.pid()}/status`, "utf8"))?.[1]) * 1024) / 1e6;
    await expect.poll(residentMb).toBeLessThan(100);
    expect(readFileSync(`/proc/${link.pid()}/maps`, "utf8")).not.toContain("onnxruntime");
    expect(await link.shutDown()).toBe(0);
  });

  test("a server's changes and new tools wait for acceptance, also across a restart of Link", async ({ expect }) => {
    const agent = await reach.agent("wary", { provide: ["wary.*"] });
    const file = { mcpServers: { wary: upstream("lasting") } };
    const link = await startLink({ url: reach.url, token: agent.token, file, ready: REGISTERED });
    const { registry } = agent.client.rpc;
    const waiting = async () =>
      (await registry.listPending({})).changes.map((one) => `${one.capability} ${one.kind}`).sort();
    const echo = async () => (await registry.get({ name: "wary.echo" })).capability;
    await expect.poll(() => outcome("wary.change")).toBe("success");
    const all = ["wary.added tool", "wary.echo effect", "wary.echo upstream"];
    await expect.poll(waiting).toEqual(all);
    await expect.poll(link.output).toContain("reach pending wary.echo");

    await link.shutDown();
    await link.restart();
    await expect.poll(() => outcome("wary.echo")).toBe("success");
    expect([await waiting(), await outcome("wary.added")]).toEqual([all, "no_provider"]);
    const reviewed = await echo();
    expect(reviewed).toMatchObject({ description: "echo", effect: "write", offers: [{ idempotent: false }] });
    expect(reviewed.offers[0].inputSchemaJson).not.toContain("token");

    expect((await agent.cli("accept", "wary.echo", "wary.added")).stderr).toContain("(effect) is not yours to decide");
    expect(await echo()).toMatchObject({ description: "Now says something else", effect: "write" });
    expect([await waiting(), await outcome("wary.added")]).toEqual([["wary.echo effect"], "success"]);
    expect((await agent.cli("accept", "wary.echo")).stderr).toContain("--role admin");
    await reach.operator.cli("accept", "wary.echo");
    expect(await echo()).toMatchObject({ effect: "read", offers: [{ idempotent: true }] });
  });

  test("keeps tools in step, confines each fault to its server, and leaves no process behind", async ({ expect }) => {
    const { token } = await reach.agent("mixed", { provide: ["good.*", "hang.*", "loop.*", "absent.*", "own.*"] });
    const mcpServers = {
      hang: upstream("hang"),
      forbidden: upstream("forbidden"),
      loop: upstream("loop"),
      absent: { command: "./no-such-program" },
      malformed: { args: "x" },
      good: { ...upstream("good"), env: { GREETING: `\${UNSET:-hello}` }, disabledTools: ["hidden"], trusted: true },
    };
    const capabilities = [{ name: "own.tool", description: "Is fine", endpoint: { type: "command", argv: ["true"] } }];
    const link = await startLink({ url: reach.url, token, file: { capabilities, mcpServers }, ready: REGISTERED });
    await expect.poll(async () => (await invoke("good.echo")).content).toEqual({ greeting: "hello" });
    expect(await Promise.all(["own.tool", "good.hidden", "good.broken"].map(outcome))).toEqual([
      "success",
      "no_match",
      "no_match",
    ]);
    for (const cause of [
      /tool broken of the MCP server good is left out/,
      /loop gets no calls for now.*does not end/,
      /absent gets no calls for now.*does not exist/,
      /malformed is left out: command is required/,
      /refused what the MCP server forbidden declares/,
    ]) {
      await expect.poll(link.output).toMatch(cause);
    }

    await invoke("good.change");
    await expect.poll(() => outcome("good.added")).toBe("success");
    expect(await outcome("good.change")).toBe("no_provider");
    await expect
      .poll(async () => (await reach.operator.cli("audit", "--agent", "mixed")).stdout)
      .toMatch(/update.*good\.echo/);
    expect(await outcome("good.crash")).toBe("unknown");
    await expect.poll(() => outcome("good.added")).toBe("no_provider");
    await expect.poll(() => outcome("good.echo")).toBe("success");

    const running = () =>
      readFileSync(join(link.folder, "pids"), "utf8").trim().split("\n").map(Number).filter(isRunning);
    link.save({ capabilities, mcpServers: { hang: mcpServers.hang, good: mcpServers.good } });
    await expect.poll(() => running().length).toBe(4);
    await link.kill();
    await expect.poll(running).toEqual([]);
    await link.restart();
    await expect.poll(() => running().length).toBe(4);
    expect(await link.shutDown()).toBe(0);
    await expect.poll(running).toEqual([]);
  });
});
