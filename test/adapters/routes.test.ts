import { afterEach, describe, expect, test, vi } from "vitest";
import { createAddressGuard } from "../../src/adapters/address-guard.js";
import { findRoute, type Route } from "../../src/adapters/network.js";
import { readProxies } from "../../src/base/outbound/proxies.js";
import { examine, type Finding } from "../../src/operations/doctor.js";

// Nothing here opens a socket or asks a resolver.

const PROXY = "http://proxy.test:3128";

describe("the proxy variables", () => {
  const chosen = (env: NodeJS.ProcessEnv, host = "api.example.com", secure = true) =>
    readProxies(env)({ host, port: secure ? 443 : 80, secure });

  test("HTTPS_PROXY serves TLS alone, and HTTP_PROXY all that is left", () => {
    expect(chosen({})).toBeUndefined();
    expect(chosen({ HTTPS_PROXY: PROXY }, "api.example.com", false)).toBeUndefined();
    expect(chosen({ HTTP_PROXY: PROXY, HTTPS_PROXY: "" })?.origin).toBe(PROXY);
    expect(chosen({ HTTP_PROXY: "other", HTTPS_PROXY: "other", https_proxy: PROXY })?.origin).toBe(PROXY);
  });

  test.each([
    [" proxy.test:3128\n", { host: "proxy.test", port: 3128, secure: false, authorization: undefined }],
    ["https://[fd00::1]/", { host: "fd00::1", port: 443, secure: true }],
    ["http://a%5Cb:p%40ss%@proxy.test", { origin: "http://proxy.test", authorization: `Basic ${btoa("a\\b:p@ss%")}` }],
  ])("%j names a proxy", (HTTPS_PROXY, proxy) => {
    expect(chosen({ HTTPS_PROXY })).toMatchObject(proxy);
  });

  test.each(["socks5://u:secret@proxy.test", "http://u:secret/x@proxy.test", "http://u:1#secret@proxy.test"])(
    "%s is refused where it would be used, without its password",
    (HTTPS_PROXY) => {
      expect(() => chosen({ HTTPS_PROXY })).toThrow(/^HTTPS_PROXY must be (?!.*secret)/);
      expect(chosen({ HTTPS_PROXY }, "localhost")).toBeUndefined();
    },
  );

  test("doctor says where connections go, and names a variable that cannot be used", async () => {
    async function finding(HTTPS_PROXY: string): Promise<Finding | undefined> {
      for await (const one of examine({ env: { HTTPS_PROXY }, flags: {} }, () => {})) {
        if (one.check === "proxy") return one;
      }
    }
    expect((await finding("http://u:secret@proxy.test:3128"))?.message).toContain(
      `through ${PROXY} and the others direct`,
    );
    expect(await finding("socks5://proxy.test")).toMatchObject({ verdict: "problem" });
  });

  test.each([
    ["", ["localhost", "a.localhost", "127.0.0.9", "::1"], ["10.0.0.5", "orders"]],
    ["<-loopback>", [], ["localhost", "127.0.0.1"]],
    ["x, *", ["api.example.com", "10.0.0.5"], []],
    ["Example.com.", ["example.com", "api.example.com"], ["notexample.com", "example.com.test"]],
    [".svc *.corp,运单.test", ["orders.shop.svc", "wiki.corp", new URL("http://运单.test").host], ["svc.test"]],
    ["a.test:443,b.test:8443", ["a.test"], ["b.test"]],
    ["10.0.0.0/8,fd00::/8", ["10.2.3.4", "fd00::5"], ["11.0.0.1", "10.example.com", "fc00::1"]],
    ["0.5,[fd00::1]:443,fd00:0::2,.,/", ["fd00::1", "fd00::2"], ["10.0.0.5", "example.com"]],
  ])("NO_PROXY=%s", (NO_PROXY, direct, proxied) => {
    const isDirect = (host: string) => chosen({ HTTPS_PROXY: PROXY, NO_PROXY }, host) === undefined;
    expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
  });
});

describe("the guard behind a proxy", () => {
  afterEach(() => void vi.useRealTimers());
  const names: Record<string, string[]> = {
    "api.example.com": ["203.0.113.7"],
    "mixed.example.com": ["10.0.0.5", "203.0.113.7"],
    "lan.example.com": ["10.0.0.5"],
    "loop.example.com": ["127.0.0.1"],
    "meta.example.com": ["169.254.169.254"],
    "store.example.com": ["10.0.0.9"],
  };
  const guard = createAddressGuard({
    forbidden: ["10.0.0.9:443"],
    resolve: async (name) =>
      name.startsWith("slow.") ? new Promise(() => {}) : (names[name] ?? Promise.reject(new Error("ENOTFOUND"))),
  });
  const proxyFor = readProxies({ HTTP_PROXY: PROXY, NO_PROXY: "direct.example.com" });
  const route = (url: string, ...hosts: string[]): Promise<Route> =>
    findRoute({ guard, proxyFor, secureContext: undefined }, url, hosts);
  const proxied = (...destinations: string[]) => ({ proxy: { origin: PROXY }, destinations });

  test.each(["http", "https", "ws", "wss", "grpc", "grpcs"])(
    "refuses %s what it refuses without one",
    async (scheme) => {
      for (const [host, grant] of [
        ["api.example.com", "other.example.com"],
        ["lan.example.com", "lan.example.com"],
        ["loop.example.com", "*.example.com"],
        ["meta.example.com", "*"],
        ["169.254.169.254", "*"],
        ["metadata.google.internal", "*"],
        ["store.example.com", "*"],
      ] as const) {
        await expect(route(`${scheme}://${host}:443`, grant)).rejects.toMatchObject({ reason: "permission_denied" });
      }
    },
  );

  test("asks for the checked address, and for the name only under TLS", async () => {
    expect(await route("http://mixed.example.com", "*.example.com")).toMatchObject(proxied("203.0.113.7"));
    expect(await route("https://api.example.com", "*.example.com")).toMatchObject(proxied("api.example.com"));
  });

  test("does not take the proxy's loopback for this machine's", async () => {
    expect(await route("https://loop.example.com", "*")).toMatchObject({
      proxy: undefined,
      destinations: ["127.0.0.1"],
    });
  });

  test("leaves a name to the proxy's resolver only under TLS, and only if it is granted in full", async () => {
    for (const grant of ["far.example.com", "*"]) {
      expect(await route("https://far.example.com", grant)).toMatchObject(proxied("far.example.com"));
      await expect(route("http://far.example.com", grant)).rejects.toThrow("ENOTFOUND");
    }
    for (const grant of ["*.example.com", "*:443"]) {
      await expect(route("https://far.example.com", grant)).rejects.toThrow("grant the host far.example.com:443");
    }
    await expect(route("https://direct.example.com", "*")).rejects.toThrow("ENOTFOUND");
  });

  test("does not wait for a silent resolver that it can do without", async () => {
    vi.useFakeTimers();
    const found = route("https://slow.example.com", "slow.example.com");
    await vi.runAllTimersAsync();
    expect(await found).toMatchObject(proxied("slow.example.com"));
  });
});
