import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { createAddressGuard } from "../../src/adapters/address-guard.js";
import { findAgentCard } from "../../src/declarations/importers/a2a-card.js";
import { fetchDocument, fetchMcpTools } from "../../src/declarations/importers/fetch.js";
import type { Endpoint } from "../../src/declarations/types.js";
import { openModel } from "../../src/routing/model/open-model.js";
import { connectMethod } from "../../src/routing/model/openai-api.js";
import { routingSettings } from "../../src/routing/settings.js";
import { selfSigned } from "../support/certificate.js";
import { freePort } from "../support/ports.js";
import { startReach, type TestReach } from "../support/reach.js";
import { atEnd, call, content, listen, openAdapters, serve, tempFolder } from "./support.js";
import { missingTinyproxy, startTinyproxy, type TestProxy } from "./tinyproxy.js";

function newCertificate() {
  const { cert_file, key_file } = selfSigned(tempFolder());
  return { file: cert_file, cert: readFileSync(cert_file), key: readFileSync(key_file) };
}
const [own, other] = [newCertificate(), newCertificate()];

function echoServer(server: ReturnType<typeof createServer>): Promise<number> {
  server.on("request", (request, response) => request.pipe(response));
  new WebSocketServer({ server }).on("connection", (socket) => socket.on("message", (it) => socket.send(`${it}`)));
  return listen(server);
}

function grpcServer(security: ServerCredentials): Promise<number> {
  const definition = loadSync(fileURLToPath(new URL("programs/ledger.proto", import.meta.url)), { keepCase: true });
  const server = new Server();
  server.addService(definition["shop.v1.Ledger"], { Run: (rpc, done) => done(null, rpc.request) });
  new ReflectionService(definition).addToServer(server);
  atEnd(() => server.forceShutdown());
  return promisify(server.bindAsync.bind(server))("127.0.0.1:0", security);
}

describe.skipIf(missingTinyproxy())("behind a forward proxy", () => {
  let proxy: TestProxy;
  const variables = (url = proxy.url) => ({ https_proxy: url, http_proxy: url, no_proxy: "<-loopback>" });
  function useProxy(url?: string, more: Record<string, string> = {}): void {
    for (const [name, value] of Object.entries({ ...variables(url), ...more })) vi.stubEnv(name, value);
  }
  beforeAll(async () => {
    proxy = await startTinyproxy();
    atEnd(proxy.stop);
  });
  afterEach(() => void vi.unstubAllEnvs());

  describe.each(["http", "https", "ws", "wss", "grpc", "grpcs"])("a call over %s", (scheme) => {
    const secure = ["https", "wss", "grpcs"].includes(scheme);
    // No resolver knows the plain name, so the proxy can reach it only by the checked address.
    const [name, tunnelled] = secure ? ["localhost", "localhost"] : ["tool.test", "127.0.0.1"];
    let port: number;
    beforeAll(async () => {
      const pair = [{ private_key: own.key, cert_chain: own.cert }];
      port = await (scheme.startsWith("grpc")
        ? grpcServer(secure ? ServerCredentials.createSsl(null, pair) : ServerCredentials.createInsecure())
        : echoServer(secure ? createSecureServer(own) : createServer()));
    });

    function send({ host = name, hosts = ["*"], ca = `${own.cert}`, resolve = async () => ["127.0.0.1"] } = {}) {
      const url = `${scheme}://${host}:${port}`;
      const endpoint: Endpoint = scheme.startsWith("grpc")
        ? { type: "grpc", method: "shop.v1.Ledger/Run", url }
        : scheme.startsWith("ws")
          ? { type: "websocket", idField: "ref", url }
          : { type: "http", method: "POST", url };
      const adapters = openAdapters({ guard: createAddressGuard({ forbidden: [], resolve }), ca });
      return call(adapters, endpoint, { text: "x" }, { hosts });
    }
    const notSent = (words: string) => ({ kind: "not_sent", message: expect.stringContaining(words) });

    test("takes a tunnel, unless the guard refuses it or NO_PROXY names its host", async () => {
      useProxy();
      expect(await send({ hosts: ["example.com"] })).toMatchObject({ kind: "not_sent", reason: "permission_denied" });
      expect(content(await send())).toMatchObject({ text: "x" });
      expect(content(await send({ host: "127.0.0.1" }))).toMatchObject({ text: "x" });
      useProxy(proxy.url, { no_proxy: `<-loopback>,${name}` });
      expect(content(await send())).toMatchObject({ text: "x" });
      expect(proxy.tunnels().filter((it) => it.endsWith(`:${port}`))).toEqual([
        `${tunnelled}:${port}`,
        `127.0.0.1:${port}`,
      ]);
    });

    test("reaches a proxy over TLS", async () => {
      const front = createTlsServer(own, (socket) => {
        const inner = connect(proxy.port, "127.0.0.1");
        socket
          .on("error", () => inner.destroy())
          .pipe(inner.on("error", () => socket.destroy()))
          .pipe(socket);
      });
      useProxy(`https://reach:open-sesame@127.0.0.1:${await listen(front)}`);
      expect(content(await send())).toMatchObject({ text: "x" });
      expect(await send({ ca: "" })).toMatchObject(notSent("certificate"));
    });

    test("is known not to have left when the proxy refuses it or is away", async () => {
      useProxy(`http://reach:wrong-word@127.0.0.1:${proxy.port}`);
      const refused = await send();
      expect(refused).toMatchObject(notSent("check the user and password"));
      expect(JSON.stringify(refused)).not.toContain("wrong-word");
      useProxy(`http://127.0.0.1:${await freePort()}`);
      expect(await send()).toMatchObject(notSent("the proxy http://127.0.0.1"));
    });

    if (!secure) return;
    test("needs no resolver here, and still checks the certificate", async () => {
      useProxy();
      const resolve = () => Promise.reject(new Error("ENOTFOUND"));
      expect(content(await send({ resolve, hosts: ["localhost"] }))).toMatchObject({ text: "x" });
      expect(await send({ ca: `${other.cert}` })).toMatchObject(notSent("certificate"));
      expect(await send({ host: "barred.test" })).toMatchObject(notSent("it answered 403; allow that host"));
    });
  });

  test.each<[string, (url: string) => Promise<unknown>]>([
    ["an OpenAPI import", (url) => fetchDocument(url, {})],
    ["an MCP import", (url) => fetchMcpTools(url, {})],
    ["an A2A import", (url) => findAgentCard(url, {})],
    ["a model endpoint", (url) => connectMethod(url, "/embeddings", undefined, 1000).post("{}", AbortSignal.any([]))],
    [
      "the model's download",
      (url) => {
        vi.stubEnv("HF_ENDPOINT", url);
        vi.stubEnv("REACH_MODEL_CACHE", tempFolder());
        return openModel(routingSettings.parse({}));
      },
    ],
  ])("%s takes a tunnel", async (_what, request) => {
    const server = await serve((response) => response.writeHead(418).end());
    useProxy();
    await expect(request(server.url)).rejects.toThrow();
    expect(server.seen).not.toEqual([]);
    expect(proxy.tunnels()).toContain(`127.0.0.1:${server.port}`);
  });

  describe("a server that trusts both ca_file and NODE_EXTRA_CA_CERTS", () => {
    /** An HTTPS server on a port of its own, so that the proxy's log tells the paths apart. */
    async function site(answer: () => object = () => ({}), certificate = other) {
      const paths: string[] = [];
      const listener: RequestListener = (request, response) => {
        paths.push(request.url ?? "");
        request.resume();
        response.setHeader("content-type", "application/json").end(JSON.stringify(answer()));
      };
      const host = `localhost:${await listen(createSecureServer(certificate, listener))}`;
      const wasReached = (): boolean => paths.length > 0 && proxy.tunnels().includes(host);
      return { url: `https://${host}`, wasReached };
    }
    let reach: TestReach;
    let issuer: Awaited<ReturnType<typeof site>>;
    let tokens: typeof issuer;
    let tool: typeof issuer;
    let jwt: string;

    beforeAll(async () => {
      const { publicKey, privateKey } = await generateKeyPair("ES256");
      const keys = [await exportJWK(publicKey)];
      issuer = await site(() => ({ jwks_uri: `${issuer.url}/keys`, keys }));
      tokens = await site(() => ({ access_token: "granted" }));
      tool = await site(() => ({ done: true }), own);
      const claims = { iss: issuer.url, aud: "reach", sub: "someone" };
      jwt = await new SignJWT(claims).setProtectedHeader({ alg: "ES256" }).setExpirationTime("1h").sign(privateKey);
      const crm = { type: "oauth", token_url: tokens.url, client_id: "a", client_secret: "client-secret" };
      reach = await startReach({
        env: { ...variables(), NODE_EXTRA_CA_CERTS: other.file },
        config: {
          ca_file: own.file,
          access: { oidc: [{ issuer: issuer.url, audience: "reach" }] },
          credentials: { crm: { ...crm, agents: ["*"], url_prefixes: [tool.url] } },
        },
      });
      atEnd(reach.stop);
    });

    test("reads an issuer's keys", async () => {
      await reach.as(jwt).client.rpc.admin.whoAmI({});
      expect(issuer.wasReached()).toBe(true);
    });

    test("gets an OAuth token, calls the endpoint and sends the webhook", async () => {
      const hook = await site();
      const endpoint = { type: "http", url: tool.url, credential: "crm" };
      await reach.operator.apply([{ name: "crm.read", description: "Read a customer", endpoint }]);
      await reach.operator.post("/v1/dispatch", { capability: "crm.read", params: {}, callback_url: hook.url });
      await expect.poll(() => [tokens, tool, hook].map((it) => it.wasReached())).toEqual([true, true, true]);
    });

    test.each([{ type: "mcp", tool: "find" }, { type: "a2a" }])("calls an $type endpoint", async (kind) => {
      const far = await site();
      const endpoint = { ...kind, url: far.url };
      await reach.operator.apply([{ name: `far.${kind.type}`, description: "Find a part", endpoint }]);
      await reach.operator.post("/v1/dispatch", { capability: `far.${kind.type}`, params: {} });
      await expect.poll(far.wasReached).toBe(true);
    });

    test("asks a peer", async () => {
      const peer = await site();
      // It is no Reach, so it is not added.
      await expect(
        reach.operator.client.rpc.federation.addPeer({ name: "far", url: peer.url, token: "a-long-token" }),
      ).rejects.toThrow();
      expect(peer.wasReached()).toBe(true);
    });
  });
});
