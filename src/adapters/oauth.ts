import { z } from "zod";
import type { OauthSetting } from "./credential-settings.js";
import type { HttpClient } from "./http/client.js";
import { createSecret, type Secret } from "./secret.js";

const TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 256 * 1024;

const grant = z.object({ access_token: z.string().min(1), expires_in: z.coerce.number().positive().catch(300) });

/** Gives a client's current token. Calls that need a new one at the same time share one request. */
export function createTokenSource(setting: OauthSetting, clientSecret: string): (http: HttpClient) => Promise<Secret> {
  let current: { secret: Secret; renewAt: number } | undefined;
  let pending: Promise<Secret> | undefined;

  async function renew(http: HttpClient): Promise<Secret> {
    const askedAt = performance.now();
    const { access_token: token, expires_in: seconds } = await requestToken(setting, clientSecret, http);
    const secret: Secret = {
      ...createSecret([token, clientSecret], { authorization: `Bearer ${token}` }),
      rejected() {
        if (current?.secret === secret) current = undefined;
        return undefined;
      },
    };
    current = { secret, renewAt: askedAt + Math.max(seconds - 60, seconds / 2) * 1000 };
    return secret;
  }

  return async (http) => {
    if (current && performance.now() < current.renewAt) return current.secret;
    pending ??= renew(http).finally(() => {
      pending = undefined;
    });
    return pending;
  };
}

async function requestToken(setting: OauthSetting, secret: string, http: HttpClient): Promise<z.output<typeof grant>> {
  const url = new URL(setting.token_url);
  const form = new URLSearchParams({ grant_type: "client_credentials" });
  const headers = ["content-type", "application/x-www-form-urlencoded", "accept", "application/json"];
  if (setting.scopes.length > 0) form.set("scope", setting.scopes.join(" "));
  if (setting.audience) form.set("audience", setting.audience);
  if (setting.client_auth === "body") {
    form.set("client_id", setting.client_id);
    form.set("client_secret", secret);
  } else {
    const pair = `${encodeURIComponent(setting.client_id)}:${encodeURIComponent(secret)}`;
    headers.push("authorization", `Basic ${Buffer.from(pair).toString("base64")}`);
  }
  const reply = await http.send({
    url: setting.token_url,
    // The operator wrote this URL, so no agent's hosts apply.
    hosts: ["*"],
    method: "POST",
    path: url.pathname + url.search,
    headers,
    body: form.toString(),
    maxBytes: MAX_REPLY_BYTES,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (reply.kind === "broken") throw new Error(`its token_url failed: ${reply.failure.message}`);
  const text = reply.body?.toString() ?? "";
  try {
    return grant.parse(JSON.parse(text));
  } catch {
    // Only the standard's own codes are passed on, since anything else might echo the secret.
    const code = /\b(invalid_(?:request|client|grant|scope)|unauthorized_client|unsupported_grant_type)\b/.exec(text);
    throw new Error(`its token_url answered ${reply.status} with ${code?.[1] ?? "no access_token"}`);
  }
}
