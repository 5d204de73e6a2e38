import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import {
  Client,
  type ClientOptions,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Browser, Page } from "playwright-core";
import { expect } from "vitest";
import { signInAtIssuer } from "./issuer.js";

/** One person's browser. It asks for their name at the issuer only the first time. */
export interface Person {
  name: string;
  page: Page;
  /** Opens a client's request, and waits for the consent page. */
  openRequest(url: string): Promise<void>;
  /** Does that, and presses Allow. */
  allow(url: string): Promise<void>;
}

export async function newPerson(browser: Browser, name: string): Promise<Person> {
  const page = await (await browser.newContext({ locale: "en-US" })).newPage();
  const allowButton = page.getByRole("button", { name: "Allow", exact: true });
  async function openRequest(url: string): Promise<void> {
    await page.goto(url, { waitUntil: "commit" });
    await allowButton.or(page.getByLabel("Name", { exact: true })).waitFor();
    if (!(await allowButton.isVisible())) await signInAtIssuer(page, name);
    await allowButton.waitFor();
  }
  return { name, page, openRequest, allow: (url) => openRequest(url).then(() => allowButton.click()) };
}

/** A client's redirect address, and the query that a browser brings to it. */
export async function listenForRedirect(): Promise<{ url: string; answer: Promise<URLSearchParams> }> {
  const server = createServer().unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
  const answer = once(server, "request").then(([request, response]) => {
    response.setHeader("connection", "close").end("Done");
    server.close();
    return new URL(request.url, url).searchParams;
  });
  return { url, answer };
}

export interface SignedInClient {
  client: Client;
  clientId: string;
  tokens(): { access_token: string; refresh_token?: string };
  /** Has the next request meet a 401, as it would once the access token had expired. */
  spoilAccessToken(): void;
}

/** The official TypeScript client, given nothing but the address. The caller closes `client`. */
export async function signInMcpClient(
  mcpUrl: string,
  person: Person,
  options?: ClientOptions,
): Promise<SignedInClient> {
  const redirect = await listenForRedirect();
  // biome-ignore lint/suspicious/noExplicitAny: it only gives back what the SDK saved
  const saved: Record<string, any> = {};
  const save = (name: string) => (value: unknown) => void Object.assign(saved, { [name]: value });
  const authProvider: OAuthClientProvider = {
    redirectUrl: redirect.url,
    clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirect.url] },
    clientInformation: () => saved.client,
    saveClientInformation: save("client"),
    tokens: () => saved.tokens,
    saveTokens: save("tokens"),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: save("verifier"),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: save("discovery"),
    redirectToAuthorization: save("page"),
  };
  const newTransport = () => new StreamableHTTPClientTransport(new URL(mcpUrl), { authProvider });
  const newClient = () => new Client({ name: "test", version: "1" }, options);

  const first = newTransport();
  await expect(newClient().connect(first)).rejects.toThrow(UnauthorizedError);
  await person.allow(saved.page.href);
  await first.finishAuth(await redirect.answer);
  const client = newClient();
  await client.connect(newTransport());
  return {
    client,
    clientId: saved.client.client_id,
    tokens: () => saved.tokens,
    spoilAccessToken: () => save("tokens")({ ...saved.tokens, access_token: "reach_access_expired" }),
  };
}
