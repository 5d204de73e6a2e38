import { createPrivateKey, hash, type KeyObject } from "node:crypto";
import { type JWK, SignJWT } from "jose";
import { LRUCache } from "lru-cache";
import type { Principal } from "../principal.js";
import type { StoredKey } from "./record.js";

const STATEMENT_LIFE_SECONDS = 120;
// Signing costs more than the rest of a call, so a statement is used for part of its life.
const STATEMENT_REUSE_MS = 30_000;

export type StatementSigner = (caller: Principal, capability: string, provider: string) => Promise<string>;

/** The public half of a signing key. Its `kid` is its thumbprint, by RFC 7638. */
export function publishedKey({ publicKey: x }: Pick<StoredKey, "publicKey">): JWK & { kid: string } {
  const members = { crv: "Ed25519", kty: "OKP", x };
  return { ...members, kid: hash("sha256", JSON.stringify(members), "base64url"), alg: "EdDSA", use: "sig" };
}

export function privateKeyOf(key: StoredKey): KeyObject {
  const { crv, kty, x } = publishedKey(key);
  return createPrivateKey({ key: { crv, kty, x, d: key.secret }, format: "jwk" });
}

export function createStatementSigner(key: StoredKey): StatementSigner {
  const { kid } = publishedKey(key);
  const privateKey = privateKeyOf(key);
  const statements = new LRUCache<string, Promise<string>>({ max: 20_000, ttl: STATEMENT_REUSE_MS });
  return ({ tenant, agent, roles }, capability, provider) => {
    const claims = `${tenant}/${agent}/${capability}/${provider}/${roles.join("\n")}`;
    let statement = statements.get(claims);
    if (!statement) {
      statement = new SignJWT({ tenant, roles, provider })
        .setProtectedHeader({ alg: "EdDSA", kid })
        .setIssuer("agent-reach")
        .setSubject(agent)
        .setAudience(capability)
        .setIssuedAt()
        .setExpirationTime(`${STATEMENT_LIFE_SECONDS}s`)
        .sign(privateKey);
      statements.set(claims, statement);
    }
    return statement;
  };
}
