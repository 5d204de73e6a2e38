import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createAddressGuard, hostsCover, isHostPattern } from "../../src/adapters/address-guard.js";
import { createPoster } from "../../src/adapters/poster.js";
import { freePort } from "../support/ports.js";
import { atEnd, call, content, openAdapters, serve } from "./support.js";

const names: Record<string, string[]> = {
  "api.example.com": ["203.0.113.7"],
  "loop.example.com": ["127.0.0.1"],
  "lan.example.com": ["10.0.0.5"],
  "mixed.example.com": ["203.0.113.7", "10.0.0.5"],
  "meta.example.com": ["203.0.113.7", "fe80::1%eth0"],
  "10.example.com": ["203.0.113.7"],
  "db.internal": ["10.0.0.9"],
  "orders.shop.svc": ["10.0.0.5"],
  "loop.shop.svc": ["127.0.0.1"],
  orders: ["10.0.0.5"],
  localhost: ["::1", "127.0.0.1"],
};
const resolve = async (name: string) => names[name] ?? Promise.reject(new Error(`getaddrinfo ENOTFOUND ${name}`));
// These checks open no socket: the guard only reads the URL and asks the stub above.
const guard = createAddressGuard({ forbidden: ["postgres://u:p@db.internal/reach", "localhost:2379"], resolve });
const allows = (url: string, ...hosts: string[]) =>
  guard.check(url, hosts).then(
    () => true,
    () => false,
  );

describe("saving a URL", () => {
  test.each([
    ["https://api.example.com/x", "api.example.com:443", true],
    ["https://API.example.com./x", "*.Example.com", true],
    ["https://api.example.com:8443", "api.example.com:443", false],
    ["https://api.example.com@evil.example.org", "api.example.com", false],
    ["https://unborn.example.com", "*.example.com", true],
    ["https://unborn.example.org", "*.example.com", false],
    ["http://loop.example.com", "*.example.com", false],
    ["http://lan.example.com", "lan.example.com", false],
    ["http://lan.example.com", "*", true],
    ["http://orders.shop.svc", "*.shop.svc", true],
    ["http://loop.shop.svc", "*.shop.svc", false],
    ["http://orders.shop.svc", "*:80", false],
    ["http://orders:8080", "orders:8080", true],
    ["http://10.0.0.5", "10.*", true],
    ["http://10.example.com", "10.*", false],
    ["http://10.0.0.5", "*:80", false],
    ["http://203.0.113.7", "*:80", true],
    ["http://localhost:9", "127.0.0.1:*", true],
    ["http://localhost:9", "localhost:9", true],
    ["http://0x7f.1:9", "127.0.0.1:9", true],
    ["http://[::1]:9", "[0:0:0:0:0:0:0:1]:9", true],
    ["http://db.internal:8080", "*", true],
  ])("%s under %s: %s", async (url, pattern, allowed) => {
    expect(await allows(url, pattern)).toBe(allowed);
  });

  test.each([
    ...["169.254.1.2", "0xa9fe0102", "2851995906", "0251.0376.1.2", "[::ffff:169.254.1.2]", "[::a9fe:102]"],
    ...["[64:ff9b::a9fe:102]", "[2002:a9fe:102::]", "[fe80::1]", "[fd00:ec2::254]", "100.100.100.200"],
    ...["meta.example.com", "metadata.google.internal", "db.internal:5432", "10.0.0.9:5432", "[::ffff:10.0.0.9]:5432"],
    ...["127.0.0.2:2379", "127.0.0.1:2380", "0.0.0.0:2379", "[::]:2379", "loop.example.com:2379"],
  ])("%s is closed even to the operator", async (host) => {
    for (const scheme of ["http", "grpc"]) {
      await expect(guard.check(`${scheme}://${host}/`, ["*"])).rejects.toThrow(/nobody may/);
    }
  });

  test("a denial names the grant that lifts it", async () => {
    await expect(guard.check("https://api.example.com", [])).rejects.toMatchObject({
      reason: "permission_denied",
      message: expect.stringContaining("in the policy, or run: reach token create --host api.example.com:443"),
    });
    await expect(guard.check("http://lan.example.com", ["*.example.com"])).rejects.toThrow("--host 10.0.0.5:80");
    expect(await allows("http://lan.example.com", "*.example.com", "10.0.0.5:80")).toBe(true);
  });

  test("only the permitted addresses of a name are used", async () => {
    expect((await guard.addresses("http://mixed.example.com", ["*.example.com"])).addresses).toEqual(["203.0.113.7"]);
  });
});

describe("host patterns", () => {
  test("have a form", () => {
    expect(["*", "*:443", "a.b:*", "10.0.*:80", "[::1]:9", "例子.中国"].filter((it) => !isHostPattern(it))).toEqual([]);
    expect(
      ["", "http://a.b", "a.b/x", "a.b:0", "a.b:70000", "a b", "::1", "a,b", "1.2.3.999"].filter(isHostPattern),
    ).toEqual([]);
  });

  test("can be passed on when narrower", () => {
    expect(hostsCover(["*.example.com"], "*.eu.example.com:443")).toBe(true);
    expect(hostsCover(["*.example.com:443"], "a.example.com")).toBe(false);
    expect(hostsCover(["*:*"], "*")).toBe(false);
  });

  test("that are passed on never open more than the giver's", async () => {
    const hosts = [...Object.keys(names), "10.0.0.5", "127.0.0.1", "203.0.113.7"];
    const pattern = fc
      .tuple(
        fc.constantFrom(...hosts, "*", "*.com", "*.svc", "10.*", "1*", "o*", "*s"),
        fc.constantFrom("", ":80", ":*"),
      )
      .map((parts) => parts.join(""));
    const narrows = fc.asyncProperty(pattern, pattern, async (held, given) => {
      fc.pre(hostsCover([held], given));
      for (const url of hosts.flatMap((host) => [`http://${host}`, `http://${host}:81`])) {
        if (await allows(url, given)) expect([url, await allows(url, held)]).toEqual([url, true]);
      }
    });
    await fc.assert(narrows, { seed: 1, numRuns: 100 });
  });
});

describe("connecting", () => {
  test("checks again, and goes to the address that was checked", async () => {
    const tool = await serve();
    let address = "203.0.113.7";
    const moving = createAddressGuard({ forbidden: [], resolve: async () => [address] });
    const url = `http://hook.example.com:${tool.port}/`;
    await moving.check(url, ["*.example.com"]);
    address = "127.0.0.1";
    const poster = createPoster({ guard: moving });
    atEnd(() => poster.close());
    const post = (...hosts: string[]) =>
      poster.post({ url, hosts, headers: { a: "b" }, body: "{}", timeoutMs: 60_000 });
    await expect(post("*.example.com")).rejects.toThrow(/loopback address/);
    expect(tool.seen).toEqual([]);
    expect(await post("*.example.com", "127.0.0.1")).toEqual({ status: 200, body: "{}" });
    expect(tool.last().headers).toMatchObject({ host: `hook.example.com:${tool.port}`, a: "b" });
  });

  test("never reaches a store", async () => {
    const store = await serve();
    const adapters = openAdapters({ guard: createAddressGuard({ forbidden: [store.url] }) });
    const outcome = await call(adapters, { type: "agent", url: store.url }, {}, { hosts: ["*"] });
    expect(outcome).toMatchObject({ kind: "not_sent", permanent: true, reason: "permission_denied" });
  });

  test("does not lend one offer's connection to another", async () => {
    const adapters = openAdapters();
    const endpoint = { type: "agent", url: (await serve()).url } as const;
    content(await call(adapters, endpoint));
    expect(await call(adapters, endpoint, {}, { hosts: ["example.com"] })).toMatchObject({
      reason: "permission_denied",
    });
  });

  test("a webhook follows no redirect, and says why it failed", async () => {
    const poster = createPoster({ guard });
    atEnd(() => poster.close());
    const post = (url: string, timeoutMs = 60_000) =>
      poster.post({ url, hosts: ["*"], headers: {}, body: "", timeoutMs });
    const elsewhere = await serve();
    const redirecting = await serve((it) => it.writeHead(307, { location: elsewhere.url }).end());
    expect(await post(redirecting.url)).toEqual({ status: 307, body: "" });
    expect(elsewhere.seen).toEqual([]);
    await expect(post((await serve(() => {})).url, 20)).rejects.toThrow("did not answer within 20 ms");
    await expect(post(`http://127.0.0.1:${await freePort()}`)).rejects.toThrow("ECONNREFUSED");
  });
});
