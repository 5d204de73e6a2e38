import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { rememberServer } from "../../src/cli/local-server.js";
import { useNetwork } from "../support/network.js";
import { newUser } from "./run.js";

const net = useNetwork();
const user = newUser();
const state = { XDG_STATE_HOME: user.home };
const envOf = (more = {}) => ({ ...state, REACH_URL: net.reach.url, ...more });
const tokensOf = async (agent: string) => (await net.reach.operator.client.rpc.admin.listTokens({ agent })).tokens;
const linkFile = join(user.home, "link.yaml");
const link = ["link", "--config", linkFile, "--port", "0"];

beforeAll(async () => {
  rememberServer(net.reach.dataDir, state);
  await Promise.all([net.serve("echo"), net.serve("refund", { auth: { roles: ["manager"] } })]);
  const endpoint = net.tool.endpoint("local");
  writeFileSync(linkFile, JSON.stringify({ name: "local.echo", description: "Says it again", endpoint }));
});
afterAll(() => rmSync(user.home, { recursive: true }));

async function callThroughMcp(capability: string, ...args: string[]) {
  const { child, ended } = user.start(["mcp", ...args], envOf());
  const params = { name: "reach_invoke", arguments: { capability } };
  child.stdin.on("error", () => {}).end(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
  return ended;
}

test.each([
  ["REACH_TOKEN", "", ["token", "list"]],
  ["REACH_TOKEN", " \n", ["mcp"]],
  ["REACH_TOKEN", "", link],
  ["REACH_LINK_TOKEN", "", link],
  ["REACH_ADMIN_TOKEN", "", ["whoami"]],
])("%s=%j is refused by %j", async (name, value, args) => {
  const ended = await user.start(args, envOf({ [name]: value })).ended;
  expect(ended).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(`${name} is set but empty`) });
});

test("an empty REACH_URL does not lead to the server on this machine, nor an empty --tenant to the default one", async () => {
  expect((await user.start(["whoami"], envOf({ REACH_URL: "" })).ended).stderr).toContain("REACH_URL is set but empty");
  expect((await user.start(["whoami", "--tenant", ""], envOf()).ended).stderr).toContain("must not be empty");
});

test("the SDK refuses an empty token, wherever it came from", async () => {
  const { url } = net.reach;
  for (const token of ["", " ", () => "\n"])
    await expect(new ReachClient({ url, token }).invoke({ capability: "echo" })).rejects.toThrow("The token is empty");
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("REACH_TOKEN", "").stubEnv("REACH_URL", "");
  expect(() => new ReachClient({ url })).toThrow("REACH_TOKEN is set but empty");
  expect(() => new ReachClient({ token: "t" })).toThrow("REACH_URL is set but empty");
});

test("with no token, reach mcp is one agent across starts, which is no admin and stays revoked", async () => {
  for (const { stdout } of await Promise.all([callThroughMcp("echo"), callThroughMcp("echo")]))
    expect(JSON.parse(stdout).result.structuredContent.status).toBe("success");
  const made = await tokensOf("local-mcp");
  expect(made.filter(({ revoked }) => !revoked)).toMatchObject([{ grants: { roles: [], provide: [], hosts: [] } }]);
  expect((await callThroughMcp("refund")).stdout).toContain("local-mcp may not call refund");
  expect(await tokensOf("local-mcp")).toEqual(made);
  const folder = join(net.reach.dataDir, "agents");
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600]);

  await net.reach.operator.post("/reach.v1.AdminService/RevokeTokens", { agent: "local-mcp" });
  expect(await callThroughMcp("echo")).toMatchObject({ code: 1, stderr: expect.stringContaining("has been revoked") });
  writeFileSync(join(folder, "local-mcp@default.token"), "\n");
  expect(await callThroughMcp("echo")).toMatchObject({ code: 1, stderr: expect.stringContaining(".token is empty") });
  expect((await callThroughMcp("echo", "--tenant", "acme")).stdout).toContain("no capability named echo");
});

test("with no token, Link serves its file as an agent of its own, across restarts", async () => {
  for (const _ of [1, 2]) {
    const running = user.start(link, envOf());
    onTestFinished(() => void running.child.kill("SIGKILL"));
    await expect.poll(() => running.stderr).toContain("Registered as instance");
    expect((await net.reach.operator.invoke({ capability: "local.echo" })).body.status).toBe("success");
    running.child.kill();
    await running.ended;
  }
  expect(await tokensOf("local-link")).toMatchObject([{ grants: { roles: [], hosts: [], approve: [] } }]);
  const { capabilities } = await net.reach.operator.client.rpc.registry.list({});
  expect(capabilities.find(({ name }) => name === "local.echo")?.owner).toBe("local-link");
});
