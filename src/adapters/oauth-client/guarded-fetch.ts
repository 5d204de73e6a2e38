import { type OauthContext, OauthFailure } from "./client.js";

const TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 256 * 1024;
const ANY_HOST = ["*"];
const PUBLIC_HTTPS_HOSTS = ["*:443"];

export type OauthFetch = (
  url: string | URL,
  init?: { method?: string; headers?: RequestInit["headers"]; body?: unknown },
) => Promise<Response>;

/**
 * A `fetch` for the OAuth libraries, through the guard and the proxy, which follows no redirect. An issuer that the
 * operator wrote may name any endpoint. An upstream may name only its own host, or a public one.
 */
export function createOauthFetch({ http, setting }: OauthContext): OauthFetch {
  const ownHosts = setting.url_prefixes.map((prefix) => new URL(prefix).hostname);
  return async (given, { method = "GET", headers, body } = {}) => {
    const url = new URL(given);
    const isConfigured = setting.issuer !== undefined || ownHosts.includes(url.hostname);
    const reply = await http.send({
      url: url.origin,
      hosts: isConfigured ? ANY_HOST : PUBLIC_HTTPS_HOSTS,
      method,
      path: url.pathname + url.search,
      headers: [...new Headers(headers)].flat(),
      body: body == null ? undefined : String(body),
      maxBytes: MAX_REPLY_BYTES,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (reply.kind === "broken") {
      if (isConfigured || reply.failure.reason !== "permission_denied")
        throw new OauthFailure(`${url.origin} failed: ${reply.failure.message}`);
      throw new OauthFailure(
        `the upstream names ${url.origin}, which is neither its own host nor a public HTTPS one. If that is its authorization server, set the credential's issuer`,
      );
    }
    if (!reply.body) throw new OauthFailure(`${url.origin} answered with more than ${MAX_REPLY_BYTES} bytes`);
    if (reply.status >= 500) throw new OauthFailure(`${url.origin} answered ${reply.status}`);
    const kept = ["content-type", "www-authenticate"].flatMap((name): [string, string][] =>
      reply.headers[name] ? [[name, String(reply.headers[name])]] : [],
    );
    return new Response(reply.body.length > 0 ? reply.body.toString() : null, { status: reply.status, headers: kept });
  };
}
