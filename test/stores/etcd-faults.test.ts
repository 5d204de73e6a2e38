import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type EtcdOptions, startEtcd, startEtcdCluster, type TestEtcd } from "../support/etcd.js";
import { missing } from "../support/programs.js";
import { heard, proxyTo, put, replicas } from "./fixtures.js";

const unavailable = { reason: "store_unavailable" };

async function read(etcd: TestEtcd, key = "any") {
  return JSON.parse(await etcd.ctl("get", key, "-w", "json"));
}

async function ownEtcd(options?: EtcdOptions) {
  const etcd = await startEtcd(options);
  onTestFinished(() => etcd.stop());
  return etcd;
}

describe.skipIf(missing("etcd"))("the mirror of etcd", () => {
  let etcd: TestEtcd;
  beforeAll(async () => {
    etcd = await startEtcd();
  });
  afterAll(() => etcd.stop());

  /** Two replicas, the second of them behind a faulty network. */
  async function pair() {
    const open = replicas();
    const proxy = await proxyTo(etcd.port);
    return { near: await open([etcd]), far: await open([proxy]), proxy, open };
  }

  test("misses nothing that is written while it first lists", async () => {
    const { near, open } = await pair();
    const writing = (async () => {
      for (let n = 0; n < 60; n++) await put(near, `k${n}`);
    })();
    const late = [await open([etcd]), await open([etcd]), await open([etcd])];
    await writing;
    for (const directory of late) {
      await directory.catchUp();
      expect(heard(directory)).toEqual(heard(near));
    }
  });

  test("takes a heartbeat on any replica, and writes no key for it", async () => {
    const { near, far } = await pair();
    const lease = await near.grantLease(600);
    await put(near, "instance", "x", lease);
    const before = (await read(etcd)).header.revision;
    expect(await Promise.all([far.renewLease(lease), near.renewLease(lease)])).toEqual([true, true]);
    expect((await read(etcd)).header.revision).toBe(before);
  });

  test("lists again, deletions too, when its revision was compacted", async () => {
    const { near, far, proxy } = await pair();
    await Promise.all([put(far, "gone"), put(far, "changed")]);
    const told = heard(far);
    proxy.cut();
    await near.write({ delete: ["gone"] });
    await put(near, "changed", "anew");
    await put(near, "added");
    await etcd.compact();
    proxy.heal();
    await expect.poll(() => told).toEqual({ changed: "anew", added: "added" });
  });

  test("skips no change when the stream drops again while it catches up", async () => {
    const { near, far, proxy } = await pair();
    const told = heard(far);
    for (let n = 0; n < 5; n++) {
      proxy.cut();
      await near.write({ put: [{ key: `k${n}`, value: "" }], delete: [`k${n - 2}`] });
      proxy.heal();
      const before = proxy.connections();
      await expect.poll(proxy.connections, { interval: 1 }).toBeGreaterThan(before + (n % 2));
    }
    await expect.poll(() => told).toEqual({ k3: "", k4: "" });
  });

  test.each(["a write", "the end of a lease"])("notices %s that a silent watch does not bring", async (change) => {
    const { near, far, proxy } = await pair();
    const lease = await near.grantLease(600);
    await put(near, "right", "granted", lease);
    await far.catchUp();
    // The watch has the newest of the connections; checks go on being answered over the other.
    proxy.forget("newest");
    await (change === "a write" ? put(near, "right", "revoked") : near.revokeLease(lease));
    await far.catchUp();
    expect(far.get("right")).toEqual(near.get("right"));
  });

  test("replaces connections that a middlebox forgot", async () => {
    const { near, far, proxy } = await pair();
    proxy.forget();
    await put(near, "a");
    await expect.poll(() => far.get("a")?.value).toBe("a");
    expect(await put(far, "b")).toBe(true);
  });

  test("ignores others' keys, even under a prefix that starts like its own, and stays complete", async () => {
    const { near, open } = await pair();
    await put(await open([etcd], { prefix: `${open.prefix}staging` }), "a");
    await etcd.ctl("put", `${open.prefix.slice(0, -1)}-other/entries/a`, "x");
    await near.catchUp();
    expect(heard(near)).toEqual({});
  });

  test("grows stale, and refuses, while etcd accepts connections and never answers", async () => {
    const { near, far, proxy } = await pair();
    proxy.stall();
    await put(near, "a");
    await expect.poll(() => far.stalenessMs()).toBeGreaterThan(1000);
    await expect(far.grantLease(5)).rejects.toMatchObject(unavailable);
    expect(far.get("a")).toBeUndefined();
    proxy.heal();
    await expect.poll(() => far.stalenessMs()).toBeLessThan(1000);
    expect(far.get("a")?.value).toBe("a");
  });

  test("neither repeats a write whose reply was lost, nor reports it as a conflict", async () => {
    const { near, far, proxy, open } = await pair();
    proxy.stall("replies");
    const write = far.write({ expect: [{ key: "a", revision: 0 }], put: [{ key: "a", value: "1" }] });
    await expect.poll(() => near.get("a")).toBeDefined();
    proxy.cut();
    proxy.heal();
    await expect(write).rejects.toMatchObject(unavailable);
    await expect.poll(() => far.get("a")?.value).toBe("1");
    expect((await read(etcd, `${open.prefix}entries/a`)).kvs[0].version).toBe(1);
  });

  test("keeps entries and leases through a crash of etcd", async () => {
    const { near, far } = await pair();
    const lease = await near.grantLease(600);
    await put(near, "instance", "x", lease);
    await etcd.kill();
    await expect(near.renewLease(lease)).rejects.toMatchObject(unavailable);
    await etcd.restart();
    await expect.poll(() => far.renewLease(lease)).toBe(true);
    await expect.poll(() => put(near, "after")).toBe(true);
    await expect.poll(() => heard(far)).toEqual({ instance: "x", after: "after" });
  });

  test("follows a restored snapshot, also when the new history has overtaken the old", async () => {
    const { near, far, proxy } = await pair();
    await put(near, "old");
    const restore = await etcd.snapshot();
    await put(far, "a", "undone");
    const [toldNear, toldFar] = [heard(near), heard(far)];
    proxy.cut();
    await restore();
    await expect.poll(() => toldNear).toEqual({ old: "old" });
    // The same key at the same revision, so only the content tells the two histories apart.
    await put(near, "a", "redone");
    await put(near, "b");
    proxy.heal();
    await expect.poll(() => toldFar).toEqual({ old: "old", a: "redone", b: "b" });
  });

  test("moves on from a member that is cut off, and from a leader that dies", async () => {
    const members = await startEtcdCluster();
    onTestFinished(async () => void (await Promise.all(members.map((member) => member.stop()))));
    const proxies = await Promise.all(members.map(({ port }) => proxyTo(port)));
    const open = replicas();
    const [writer, reader] = [await open(members), await open(proxies)];
    const inUse = proxies.find((proxy) => proxy.connections() > 0);
    inUse?.stall();
    await put(writer, "a");
    await expect.poll(() => reader.get("a")).toBeDefined();
    inUse?.heal();

    const statuses = await Promise.all(members.map((member) => member.ctl("endpoint", "status")));
    await members[statuses.findIndex((status) => status.includes("true"))]?.kill();
    await expect.poll(() => put(writer, "b")).toBe(true);
    await expect.poll(() => heard(reader)).toEqual({ a: "a", b: "b" });
  });

  test("compacts an etcd that it has to itself, and never one that it shares", async () => {
    const own = await ownEtcd();
    const warnings: string[] = [];
    const log = { debug() {}, info() {}, warn: (_details: object, message: string) => warnings.push(message) };
    await own.ctl("put", "/other", "x");
    const directory = await replicas()([own], { keep_history_seconds: 0.05 }, log as never);
    await put(directory, "a");
    await expect.poll(() => String(warnings)).toContain("--auto-compaction-retention");
    expect(await own.ctl("get", "/other", "--rev=2")).toContain("x");
    await own.ctl("del", "/other");
    await expect.poll(() => own.ctl("get", "/other", "--rev=2").catch(String)).toContain("compacted");
  });

  test("stays complete when etcd's quota is full, and names the cause of refused writes", async () => {
    const directory = await replicas()([await ownEtcd({ flags: ["--quota-backend-bytes=1048576"] })]);
    await expect
      .poll(() => put(directory, "a", "x".repeat(400_000)).catch((error) => error))
      .toMatchObject({ ...unavailable, message: expect.stringContaining("quota is full") });
    await directory.catchUp();
  });
});
