import { EtcdPermissionDeniedError } from "etcd3";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { keepCompacting } from "../../src/stores/etcd/compaction.js";
import { etcdSettings } from "../../src/stores/etcd/settings.js";
import { startEtcd } from "../support/etcd.js";
import { freePort } from "../support/ports.js";
import { missing } from "../support/programs.js";
import { heard, put, replicas, selfSigned } from "./fixtures.js";

const refusedWith = (words: string) => ({ name: "UserError", message: expect.stringContaining(words) });

describe.skipIf(missing("etcd", "openssl"))("a guarded etcd", () => {
  test("is reached over mutual TLS with a private CA, and not without", async () => {
    const { cert_file, key_file } = selfSigned();
    const etcd = await startEtcd({
      flags: [`--cert-file=${cert_file}`, `--key-file=${key_file}`, `--trusted-ca-file=${cert_file}`],
    });
    onTestFinished(() => etcd.stop());
    const open = replicas({ urls: [`https://localhost:${etcd.port}`] });
    expect(await put(await open([], { ca_file: cert_file, cert_file, key_file }), "a")).toBe(true);
    const byAddress = { urls: [`https://127.0.0.1:${etcd.port}`], ca_file: cert_file, cert_file, key_file };
    expect(await put(await open([], byAddress), "b")).toBe(true);
    await expect(open([], { cert_file, key_file, start_timeout_seconds: 1 })).rejects.toMatchObject(
      refusedWith("Cannot use etcd"),
    );
    await expect(open([], { ca_file: `${cert_file}.absent` })).rejects.toMatchObject(refusedWith("etcd.ca_file"));
  });

  test("takes a user who has only the prefix, who signs in again when the token is forgotten", async () => {
    const etcd = await startEtcd({ flags: ["--bcrypt-cost=4"] });
    onTestFinished(() => etcd.stop());
    const open = replicas({ user: "reach", password: "pass-字" });
    for (const command of [
      "user add root:root",
      "user grant-role root root",
      "user add reach:pass-字",
      "role add reach",
      `role grant-permission reach --prefix readwrite ${open.prefix}`,
      "user grant-role reach reach",
      "auth enable",
    ]) {
      await etcd.ctl(...command.split(" "));
    }
    const directory = await open([etcd]);
    const lease = await directory.grantLease(600);
    await put(directory, "a", "a", lease);
    await etcd.ctl("--user=root:root", "user", "add", "other:other");
    expect(await put(directory, "b")).toBe(true);
    await etcd.restart();
    await expect.poll(() => put(directory, "c")).toBe(true);
    expect(await directory.renewLease(lease)).toBe(true);
    expect(heard(directory)).toEqual({ a: "a", b: "b", c: "c" });

    await expect(open([etcd], { prefix: "/other" })).rejects.toMatchObject(refusedWith("permission denied"));

    await expect(open([etcd], { password: "wrong" })).rejects.toMatchObject(refusedWith("authentication failed"));
    await expect(open([etcd], { user: undefined, password: undefined })).rejects.toMatchObject(
      refusedWith("asks for a user and password"),
    );
  });
});

// The etcd of these tests lets any user compact, so its answers are played here.
test.each([
  [new EtcdPermissionDeniedError("etcdserver: permission denied"), [/role root.*--auto-compaction-retention/]],
  [new Error("etcdserver: request timed out"), [/not compacted/, /not compacted/]],
  [new Error("etcdserver: mvcc: required revision has been compacted"), []],
])("two compactions that end in %s are logged as %s", async (error, expected) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const kv = { range: async () => ({ header: { revision: "7" }, count: "1" }), compact: () => Promise.reject(error) };
  const connection = { call: (send: (etcd: object) => unknown) => send({ kv }) };
  const warnings: string[] = [];
  const log = { warn: (_details: object, message: string) => warnings.push(message) };
  const stop = keepCompacting(async () => connection as never, { all: {} } as never, 1000, log as never);
  await vi.advanceTimersByTimeAsync(3000);
  stop();
  expect(warnings).toEqual(expected.map((words) => expect.stringMatching(words)));
});

test("a start without etcd ends in one line that names the address", async () => {
  const port = await freePort();
  await expect(replicas()([{ port }], { start_timeout_seconds: 0.3 })).rejects.toThrow(
    new RegExp(`^Cannot use etcd at http://127.0.0.1:${port}: .*\\.$`),
  );
});

test.each([
  [{ urls: ["etcd:2379"] }, "must be a URL such as"],
  [{ urls: ["http://user:secret@etcd:2379"] }, "no user or password"],
  [{ urls: ["http://etcd:2379"], ca_file: "ca.pem" }, "https://"],
  [{ urls: ["https://etcd:2379"], cert_file: "cert.pem" }, "go together"],
  [{ urls: ["https://etcd:2379"], user: "reach" }, "go together"],
])("the settings %j are refused", (settings, words) => {
  expect(etcdSettings.safeParse(settings).error?.issues[0]?.message).toContain(words);
});

test("a member's URL gets etcd's usual port unless it names one", () => {
  const { urls } = etcdSettings.parse({ urls: ["http://etcd", "https://etcd:443/", "http://[::1]/"] });
  expect(urls).toEqual(["http://etcd:2379", "https://etcd:443", "http://[::1]:2379"]);
});
