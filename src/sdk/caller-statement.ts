import { readFile } from "node:fs/promises";
import type { FetchImplementation, JSONWebKeySet, JWTVerifyGetKey } from "jose";
import { messageOf } from "../base/errors.js";
import { readArguments } from "./arguments.js";
import { DEFAULT_URL } from "./connection.js";
import { ReachError } from "./errors.js";
import { readVariable } from "./variables.js";

export interface StatementCheck {
  /** The capability that this tool serves. */
  capability: string;
  /** The tenant that it serves. Another tenant may have a capability of the same name. */
  tenant: string;
  /** The server that publishes the keys; by default REACH_URL. */
  url?: string;
  /** The content of /.well-known/jwks.json, for a tool that cannot reach the server. */
  keys?: JSONWebKeySet;
}

export interface VerifiedCaller {
  caller: string;
  tenant: string;
  roles: string[];
  claims: Record<string, unknown>;
}

/** After a rotation with no overlap, the new key is needed at once and the old one must not be trusted for long. */
const KEY_CACHE = { cooldownDuration: 1000, cacheMaxAge: 300_000 };

const publishedKeys = new Map<string, JWTVerifyGetKey>();

/** Node's own fetch cannot be told to trust REACH_CA_FILE. */
const fetchKeys: FetchImplementation = async (url, { signal }) => {
  const { Agent, request } = await import("../base/undici.js");
  const { REACH_CA_FILE } = process.env;
  const dispatcher = new Agent({ connect: { ca: REACH_CA_FILE ? await readFile(REACH_CA_FILE) : undefined } });
  const { statusCode, body } = await request(url, { signal, dispatcher, reset: true });
  return new Response(await body.text(), { status: statusCode });
};

/**
 * Checks Reach's signed statement of who is calling. Throws a ReachError with the reason `invalid_statement`.
 *
 * @example const { caller, roles } = await verifyCallerStatement(jwt, { capability: "refund.create", tenant: "default" });
 */
export async function verifyCallerStatement(
  statement: string | string[] | undefined,
  check: StatementCheck,
): Promise<VerifiedCaller> {
  const { capability, tenant, url, keys } = readArguments(check, {
    capability: "id",
    tenant: "id",
    url: "id",
    keys: "object",
  });
  if (!capability || !tenant) throw new ReachError("invalid_settings", "Name the capability and the tenant to expect");
  const jose = await import("jose");
  const address = `${(url ?? readVariable("REACH_URL") ?? DEFAULT_URL).replace(/\/$/, "")}/.well-known/jwks.json`;
  const remote =
    publishedKeys.get(address) ??
    jose.createRemoteJWKSet(new URL(address), { ...KEY_CACHE, [jose.customFetch]: fetchKeys });
  publishedKeys.set(address, remote);
  try {
    const { payload } = await jose.jwtVerify<{ tenant: string; roles?: string[] }>(
      String(statement),
      keys ? jose.createLocalJWKSet(keys) : remote,
      { algorithms: ["EdDSA"], audience: capability, requiredClaims: ["sub", "exp"], clockTolerance: 5 },
    );
    if (payload.tenant !== tenant) throw new Error("it was issued for another tenant");
    return { caller: payload.sub as string, tenant, roles: payload.roles ?? [], claims: payload };
  } catch (cause) {
    throw new ReachError("invalid_statement", `Cannot trust the caller statement: ${messageOf(cause)}`, { cause });
  }
}
