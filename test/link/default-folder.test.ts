import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { findLinkFolder } from "../../src/cli/link-folder.js";
import { useNetwork } from "../support/network.js";
import { freePort } from "../support/ports.js";
import { CLI } from "../support/reach.js";
import { startServerProcess } from "../support/server-process.js";
import { startTcpProxy } from "../support/tcp-proxy.js";

const net = useNetwork();
const homes = mkdtempSync(join(tmpdir(), "reach-link-homes-"));
afterAll(() => rmSync(homes, { recursive: true }));
const newRoot = (): string => mkdtempSync(join(homes, "home-"));
const tokenOf = async (agent: string, tenant?: string): Promise<string> =>
  (await net.reach.agent(agent, { tenant, scopes: ["note"] })).token;

async function cuttableReach() {
  const relay = await startTcpProxy(net.reach.port);
  onTestFinished(() => relay.stop());
  return { ...relay, url: `http://127.0.0.1:${relay.port}` };
}

test("each agent of each server has its own folder, which a new token finds, and an old one offline too", async () => {
  const [root, { url, cut }] = [newRoot(), await cuttableReach()];
  const find = async (token: string, at = url) => (await findLinkFolder(root, { url: at, token })).path;
  const tokens = [await tokenOf("anna"), await tokenOf("ben"), await tokenOf("ben", "acme")];
  const folders = await Promise.all(tokens.map((token) => find(token)));
  expect(folders).toContain(join(root, "link"));
  expect(new Set([...folders, await find(await tokenOf("ben"), net.reach.url)]).size).toBe(4);
  const [rotated, unseen] = [await tokenOf("ben"), await tokenOf("ben")];
  expect(await find(rotated)).toBe(folders[1]);
  await expect(find("reach_mistyped")).rejects.toMatchObject({ reason: "unauthenticated" });
  cut();
  expect([await find(tokens[0] as string), await find(rotated)]).toEqual(folders.slice(0, 2));
  await expect(find(unseen)).rejects.toThrow(/cannot be asked whose it is.*--data/);
  expect(readFileSync(join(folders[1] as string, "owner.json"), "utf8")).not.toContain(rotated);
});

test("a first start needs no Reach, and no other token takes its folder until Reach has named the agent", async () => {
  const [root, { url, cut, heal }] = [newRoot(), await cuttableReach()];
  const [token, rotated] = [await tokenOf("edge"), await tokenOf("edge")];
  cut();
  const folder = await findLinkFolder(root, { url, token });
  heal();
  await expect(findLinkFolder(root, { url, token: rotated })).rejects.toThrow("Reach never confirmed");
  await folder.learnOwner(AbortSignal.any([]));
  expect((await findLinkFolder(root, { url, token: rotated })).path).toBe(folder.path);
});

test("an outbox that lies in the folder of 0.1.0 is sent, and another agent's Link runs beside it", async () => {
  const home = newRoot();
  const [config, old] = [join(home, "link.yaml"), join(home, "agent-reach", "link")];
  mkdirSync(old, { recursive: true, mode: 0o700 });
  writeFileSync(config, "[]");
  await net.reach.operator.apply([{ name: "note", description: "Takes a note", endpoint: net.tool.endpoint("note") }]);
  async function start(url: string, token: string, ...flags: string[]) {
    const port = await freePort();
    const link = await startServerProcess({
      args: [CLI, "link", "--config", config, "--port", `${port}`, ...flags],
      env: { XDG_DATA_HOME: home, REACH_URL: url, REACH_TOKEN: token },
      ready: /Link is listening/,
    });
    onTestFinished(() => link.stop());
    return { ...link, url: `http://127.0.0.1:${port}` };
  }
  // With --data no owner is recorded, just as in 0.1.0.
  const token = await tokenOf("veteran");
  const before = await start(`http://127.0.0.1:${await freePort()}`, token, "--data", old);
  const headers = { authorization: `Bearer ${token}` };
  await fetch(`${before.url}/v1/dispatch`, { method: "POST", headers, body: '{"capability":"note"}' });
  await before.kill();
  expect(existsSync(join(old, "owner.json"))).toBe(false);

  await start(net.reach.url, token);
  await expect.poll(() => net.tool.received("note")).toMatchObject([{ headers: { "reach-agent": "veteran" } }]);
  const other = await start(net.reach.url, await tokenOf("newcomer"));
  await expect.poll(other.output).toContain(join(home, "agent-reach", "links", "default-newcomer-"));
  expect(await other.shutDown()).toBe(0);
});
