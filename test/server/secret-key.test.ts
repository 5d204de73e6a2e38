import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadConfig } from "../../src/config.js";
import { backUp, restore } from "../../src/operations/backup.js";
import { checkSecretKey } from "../../src/operations/check-secret-key.js";
import { discardLostSecrets } from "../../src/operations/lost-secrets.js";
import { readSecretKeys } from "../../src/server/secret-keys.js";
import { readDirectoryEntries } from "../../src/stores/embedded/inspect.js";
import { freePort } from "../support/ports.js";
import { startReach, type TestReach } from "../support/reach.js";
import { KEEP_EVERYTHING, RESEND } from "../support/stored-release.js";

const FIXTURE = "test/fixtures/0.1.0";
const PEER_TOKEN = "reach_the-token-that-a-peer-gave";
const folder = mkdtempSync(join(tmpdir(), "reach-secret-key-"));
const dataDir = mkdtempSync(join(folder, "data-"));
const [keyFile, oldBackup] = [join(dataDir, "secret.key"), join(folder, "clear.backup")];
const { stored, shown } = JSON.parse(readFileSync(`${FIXTURE}/embedded.json`, "utf8"));
let secrets: string[];
let reach: TestReach;

const configOf = (data: string, env = {}) => loadConfig({ env, flags: { data } });
const keyId = async () => (await reach.operator.client.rpc.admin.listKeys({})).secretKeyId;
const resend = async () => (await reach.as(stored.clerkToken).invoke(RESEND)).body;

/** Another process reads the files, since closing one here would drop this process's locks on it. */
function filesWithSecrets(dir: string): string[] {
  return readdirSync(dir).filter((name) => {
    const bytes = statSync(join(dir, name)).isFile() ? execFileSync("cat", [join(dir, name)], { maxBuffer: 1e8 }) : "";
    return secrets.some((secret) => bytes.includes(secret));
  });
}

beforeAll(async () => {
  execFileSync("tar", ["-xzf", `${FIXTURE}/data-folder.tar.gz`, "-C", dataDir]);
  const file = join(dataDir, "directory.db");
  const { signing, hmac } = JSON.parse(readDirectoryEntries(file).find(({ key }) => key === "secret/network").value);
  secrets = [signing.d, hmac, PEER_TOKEN];
  const url = `http://127.0.0.1:${await freePort()}`;
  const peer = { tenant: "default", url, token: PEER_TOKEN, hosts: ["*"], prefix: "", contextFields: [] };
  const database = new Database(file);
  for (const name of ["kept", "removed"]) {
    const row = [`peer/default/${name}`, JSON.stringify({ ...peer, name })].map((text) => Buffer.from(text));
    database.prepare("insert into entries values (?, ?, 1, null)").run(row);
  }
  database.exec("delete from entries where cast(key as text) like '%/removed'; pragma wal_checkpoint(truncate)");
  database.close();
  await backUp(dataDir, oldBackup, false);
  expect(filesWithSecrets(dataDir)).toEqual(["directory.db"]);
  reach = await startReach({ dataDir, config: KEEP_EVERYTHING });
});
afterAll(async () => {
  await reach?.stop();
  rmSync(folder, { recursive: true });
});

test("the secrets of release 0.1.0 are sealed at the first start or by a restore, and stay in no file", async () => {
  expect([filesWithSecrets(dataDir), statSync(keyFile).mode & 0o777]).toEqual([[], 0o600]);
  expect((await reach.operator.client.rpc.federation.listPeers({})).peers).toMatchObject([{ name: "kept" }]);
  await reach.operator.client.rpc.admin.rotateKeys({});
  expect(await resend()).toMatchObject(shown.resend);

  const restored = join(folder, "from-clear");
  await restore(oldBackup, await configOf(restored), {});
  expect(filesWithSecrets(restored)).toEqual([]);
});

test("a running server replaces its key, and a backup from before needs the old one", async () => {
  const [backup, oldKey, first] = [join(folder, "sealed.backup"), readFileSync(keyFile, "utf8"), await keyId()];
  expect((await reach.operator.cli("backup", backup, "--data", dataDir)).stderr).toContain(`secret key ${first}`);
  expect(readFileSync(backup).includes(oldKey.trim())).toBe(false);
  rmSync(keyFile);
  for (const _ of [1, 2, 3]) reach.signal("SIGHUP");
  await expect.poll(() => reach.output()).toContain("reloaded");
  expect(await keyId()).not.toBe(first);
  expect(await resend()).toMatchObject(shown.resend);

  const secretsIn = (dir: string) =>
    readDirectoryEntries(join(dir, "directory.db")).filter(({ value }) => value.startsWith("sealed "));
  const [whole, without] = [join(folder, "whole"), join(folder, "without")];
  await expect(restore(backup, await configOf(whole), {})).rejects.toThrow(`sealed with the secret key ${first}`);
  await restore(backup, await configOf(whole, { REACH_PREVIOUS_SECRET_KEY: oldKey }), {});
  expect(secretsIn(whole)).toHaveLength(2);
  expect((await checkSecretKey(await configOf(whole))).message).toMatch(/^The Directory's secrets are sealed/);
  await restore(backup, await configOf(without), { discardSecrets: true });
  expect(secretsIn(without)).toEqual([]);
});

test("a missing or wrong key stops the start and changes nothing, until what it sealed is discarded", async () => {
  const id = await keyId();
  await reach.shutDown();
  const kept = join(folder, "kept.key");
  renameSync(keyFile, kept);
  await expect(reach.restart()).rejects.toThrow(`sealed with the secret key ${id}, but no key is given`);
  const check = async (env: object) => checkSecretKey(await configOf(dataDir, env));
  await expect(check({ REACH_SECRET_KEY: "x".repeat(32) })).rejects.toThrow(/but the key given is \w{8}\. Set REACH_/);
  expect(await check({ REACH_SECRET_KEY_FILE: kept })).toMatchObject({ verdict: "ok" });

  expect(await discardLostSecrets(await configOf(dataDir, { REACH_SECRET_KEY_FILE: kept }), true)).toEqual([]);
  const lost = ["the peer default/kept", "the network's keys"];
  for (const confirmed of [false, true])
    expect((await discardLostSecrets(await configOf(dataDir), confirmed)).sort().reverse()).toEqual(lost);
  await reach.restart();
  expect((await resend()).error.reason).toBe("request_id_reused");
});

test("a key is the same text in a variable and in any editor's file", async () => {
  const text = "密钥 with spaces, and thirty-two characters";
  const file = join(folder, "edited.key");
  const idOf = async (env: object) => (await readSecretKeys(await configOf(folder, env), undefined)).current?.id;
  for (const written of [text, `${text}\n`, `\uFEFF${text}\r\n\r\n`]) {
    writeFileSync(file, written);
    expect(await idOf({ REACH_SECRET_KEY_FILE: file })).toBe(await idOf({ REACH_SECRET_KEY: `${text}\n` }));
  }
  for (const [written, complaint] of [
    ["", "holds 0 characters"],
    [Buffer.from(`\uFEFF${text}`, "utf16le"), "as UTF-8 text"],
  ] as const) {
    writeFileSync(file, written);
    await expect(idOf({ REACH_SECRET_KEY_FILE: file })).rejects.toThrow(complaint);
  }
  await expect(idOf({ REACH_SECRET_KEY: "x".repeat(31) })).rejects.toThrow("REACH_SECRET_KEY: secret_key: must be");
  await expect(idOf({ REACH_SECRET_KEY: text, REACH_SECRET_KEY_FILE: file })).rejects.toThrow("once");
});
