import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

const FORM = `<!doctype html><title>Notes</title><link rel="icon" href="data:,">
<form method="post"><label>Account <input name="account"></label><button>Allow</button></form>`;

export interface PersonalUpstream {
  /** The MCP server. Its tool `mine` answers with the token's account, the session, and the header that it was sent. */
  url: string;
  issuer: string;
  /** `beforeToken` may hold a token request, or give a status with which to fail it. */
  state: {
    registrations: number;
    refreshes: string[];
    revocations: number;
    tokenSeconds: number;
    beforeToken?(): Promise<number | undefined>;
  };
  /** Every access token that it has been sent. */
  tokens: Set<string>;
  /** Ends the account's access tokens, or its whole grants. */
  end(account: string, what: "tokens" | "grants"): Promise<void>;
  close(): void;
}

async function listen(): Promise<[Server, string]> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  return [server, `http://127.0.0.1:${(server.address() as AddressInfo).port}`];
}

/** An MCP server with an authorization server of its own, which ends a grant if a refresh token is used twice. */
export async function startPersonalUpstream(): Promise<PersonalUpstream> {
  const [[authorizer, issuer], [resource, origin]] = await Promise.all([listen(), listen()]);
  const url = `${origin}/mcp`;
  const state: PersonalUpstream["state"] = { registrations: 0, refreshes: [], revocations: 0, tokenSeconds: 3600 };
  const tokens = new Set<string>();
  const { privateKey } = await generateKeyPair("ES256", { extractable: true });
  const provider = new Provider(issuer, {
    jwks: { keys: [await exportJWK(privateKey)] },
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    scopes: ["openid", "offline_access", "notes"],
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { enabled: true, getResourceServerInfo: (_, audience) => ({ scope: "notes", audience }) },
    },
    pkce: { required: () => true },
    ttl: { AccessToken: () => state.tokenSeconds, Grant: 3600, Interaction: 600, RefreshToken: 3600, Session: 3600 },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    rotateRefreshToken: true,
  });
  provider.on("registration_create.success", () => state.registrations++);
  provider.on("refresh_token.consumed", ({ accountId }) => state.refreshes.push(accountId));
  provider.on("refresh_token.destroyed", () => state.revocations++);

  async function askAccount(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.method === "GET") return void response.setHeader("content-type", "text/html").end(FORM);
    const accountId = new URLSearchParams(await text(request)).get("account");
    if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id as string });
    grant.addOIDCScope("offline_access notes");
    grant.addResourceScope(url, "notes");
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  }
  const serve = provider.callback();
  authorizer.on("request", async (request, response) => {
    const status = request.url === "/token" ? await state.beforeToken?.() : undefined;
    if (status) response.writeHead(status).end();
    else void (request.url?.startsWith("/interaction/") ? askAccount : serve)(request, response);
  });

  const sessions = new Map<string, StreamableHTTPServerTransport>();
  async function openSession(): Promise<StreamableHTTPServerTransport> {
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: true,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    const server = new McpServer({ name: "notes", version: "1" });
    const tool = { description: "List my notes", annotations: { readOnlyHint: true } };
    server.registerTool("mine", tool, ({ authInfo, sessionId }) => ({
      content: [],
      structuredContent: { account: authInfo?.extra?.account, session: sessionId, sent: authInfo?.token },
    }));
    server.registerResource("latest", "notes://latest", {}, ({ href }, { authInfo }) => ({
      contents: [{ uri: href, text: `A note of ${authInfo?.extra?.account}` }],
    }));
    await server.connect(transport);
    return transport;
  }
  resource.on("request", async (request, response) => {
    if (request.url === "/about") {
      const metadata = { resource: url, authorization_servers: [issuer], scopes_supported: ["notes"] };
      return void response.setHeader("content-type", "application/json").end(JSON.stringify(metadata));
    }
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const found = token ? await provider.AccessToken.find(token) : undefined;
    if (found?.aud !== url)
      return void response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/about"` }).end();
    tokens.add(token);
    const auth = { token, clientId: "", scopes: [], extra: { account: found.accountId } };
    const transport = sessions.get(String(request.headers["mcp-session-id"])) ?? (await openSession());
    await transport.handleRequest(Object.assign(request, { auth }), response);
  });

  return {
    url,
    issuer,
    state,
    tokens,
    async end(account, what) {
      for (const token of tokens) {
        const found = await provider.AccessToken.find(token);
        if (found?.accountId !== account) continue;
        await found.destroy();
        if (what === "grants") await (await provider.Grant.find(found.grantId))?.destroy();
      }
    },
    close() {
      for (const server of [authorizer, resource]) server.close().closeAllConnections();
    },
  };
}

/** Goes through an authorization server's one form as a browser would. Gives the query with which it is sent back. */
export async function authorizeAt(authorizationUrl: string, form: Record<string, string>): Promise<string> {
  const cookies = new Map<string, string>();
  let url = new URL(authorizationUrl);
  while (url.origin === new URL(authorizationUrl).origin) {
    const posting = url.pathname.startsWith("/interaction/") && { method: "POST", body: new URLSearchParams(form) };
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { ...posting, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const location = response.headers.get("location");
    if (!location) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
    url = new URL(location, url);
  }
  return url.search.slice(1);
}
