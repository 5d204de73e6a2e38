import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import Database from "libsql";
import * as oauth from "openid-client";
import { fetch } from "undici";
import { CLI_CLIENT } from "../access/sign-ins/cli-client.js";
import { messageOf, UserError } from "../base/errors.js";
import { createDispatcher } from "../base/outbound/dispatcher.js";
import { type SavedSignIn, savedSignIn, saveSignIn, signInFolder } from "./saved-sign-ins.js";

export interface Address {
  url: string;
  caFile?: string;
}

const BROWSER_WAIT_MS = 15 * 60_000;
const LOCK_WAIT_MS = 60_000;

async function discover({ url, caFile }: Address): Promise<oauth.Configuration> {
  const dispatcher = createDispatcher({ ca: caFile ? await readFile(caFile, "utf8") : undefined });
  return oauth
    .discovery(new URL(url), CLI_CLIENT.id, undefined, oauth.None(), {
      algorithm: "oauth2",
      execute: url.startsWith("http:") ? [oauth.allowInsecureRequests] : [],
      [oauth.customFetch]: ((to, init) =>
        fetch(to, { ...(init as object), dispatcher }) as unknown) as oauth.CustomFetch,
    })
    .catch((error) => {
      const named = error.cause?.body?.issuer;
      if (named) throw new UserError(`The server at ${url} has the public_url ${named}. Sign in with that address.`);
      throw new UserError(
        `Cannot ask ${url} how to sign in: ${messageOf(error.cause instanceof Error ? error.cause : error)}`,
      );
    });
}

function explain(error: Error & { error?: string; error_description?: string }): never {
  throw new UserError(error.error_description ?? error.error ?? error.message);
}

function toSaved(url: string, signedInAt: number, tokens: oauth.TokenEndpointResponse): SavedSignIn {
  // A stream ends with its access token, so each starts with at least half of that token's time.
  const renewAt = Date.now() + (tokens.expires_in ?? 0) * 500;
  return { url, signedInAt, accessToken: tokens.access_token, refreshToken: tokens.refresh_token as string, renewAt };
}

/** Has a browser bring a code to a port of this machine, and trades it for tokens. */
export async function signInWithBrowser(
  address: Address,
  port: number,
  show: (page: string) => Promise<void>,
): Promise<SavedSignIn> {
  const configuration = await discover(address);
  const [state, verifier] = [oauth.randomState(), oauth.randomPKCECodeVerifier()];
  const server = createServer();
  await once(server.listen(port, "127.0.0.1"), "listening");
  const redirectUri = `http://127.0.0.1:${(server.address() as AddressInfo).port}${CLI_CLIENT.callbackPath}`;
  const answered = new Promise<URL>((resolve, reject) => {
    setTimeout(() => reject(new UserError("Nobody signed in within 15 minutes.")), BROWSER_WAIT_MS).unref();
    server.on("request", (request, response) => {
      const answer = URL.parse(request.url as string, redirectUri);
      if (answer?.searchParams.get("state") !== state) return void response.writeHead(404).end();
      response.writeHead(200, { "content-type": "text/plain", connection: "close" });
      response.end("You can close this tab and go back to the terminal.\n", () => resolve(answer));
    });
  });
  try {
    const page = oauth.buildAuthorizationUrl(configuration, {
      redirect_uri: redirectUri,
      resource: address.url,
      state,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    });
    await show(page.href);
    const checks = { expectedState: state, pkceCodeVerifier: verifier };
    const tokens = await oauth.authorizationCodeGrant(configuration, await answered, checks).catch(explain);
    return toSaved(address.url, Date.now(), tokens);
  } finally {
    server.close().closeAllConnections();
  }
}

/** Gives a new access token. Commands take turns, since a refresh token that is used twice ends its sign-in. */
export async function renewSignIn(address: Address, env: NodeJS.ProcessEnv): Promise<string> {
  const ended = new UserError(`your sign-in has ended. Run: reach login ${address.url}`);
  const configuration = await discover(address);
  // Node has no file locks, so this borrows SQLite's, which is freed however the process ends.
  const lock = new Database(join(signInFolder(env), "lock"), { timeout: LOCK_WAIT_MS });
  try {
    lock.exec("begin exclusive");
    const saved = savedSignIn(address.url, env);
    if (!saved) throw ended;
    if (saved.renewAt > Date.now()) return saved.accessToken;
    const tokens = await oauth.refreshTokenGrant(configuration, saved.refreshToken).catch((error) => {
      if (error.error === "invalid_grant") throw ended;
      return explain(error);
    });
    saveSignIn(toSaved(saved.url, saved.signedInAt, tokens), env);
    return tokens.access_token;
  } finally {
    if (lock.inTransaction) lock.exec("rollback");
    lock.close();
  }
}

export async function revokeSignIn(address: Address, { refreshToken }: SavedSignIn): Promise<void> {
  await oauth.tokenRevocation(await discover(address), refreshToken).catch(explain);
}
