import {
  createHmac,
  createPrivateKey,
  generateKeyPairSync,
  type JsonWebKey,
  randomBytes,
  timingSafeEqual,
} from "node:crypto";
import { calculateJwkThumbprint, type JWK, SignJWT } from "jose";
import { LRUCache } from "lru-cache";
import type { Directory } from "../stores/directory.js";
import type { Principal } from "./principal.js";

/** The secrets of one Reach network, made at its first start and shared by its replicas. */
export interface Keys {
  jwks: { keys: JWK[] };
  /** A JWT that names the caller, made out to one capability. */
  callerStatement(caller: Principal, capability: string, provider: string): Promise<string>;
  /** A token that is good only for reporting on one attempt. */
  callbackToken(callId: string, attempt: number): string;
  readCallbackToken(token: string): { callId: string; attempt: number } | undefined;
  webhookSecret(tenant: string, agent: string): string;
  /** Stands for a text, in the Ledger or in another network. Without the keys, no guess at the text can be checked. */
  pseudonym(text: string): string;
}

const KEY = "secret/network";
const STATEMENT_LIFE_SECONDS = 120;
// Signing costs more than the rest of a call, so a statement is used for part of its life.
const STATEMENT_REUSE_MS = 30_000;

export async function openKeys(directory: Directory): Promise<Keys> {
  if (!directory.get(KEY)) {
    const signing = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
    const value = JSON.stringify({ signing, hmac: randomBytes(32).toString("base64") });
    await directory.write({ expect: [{ key: KEY, revision: 0 }], put: [{ key: KEY, value }] });
  }
  const stored: { signing: JsonWebKey; hmac: string } = JSON.parse(directory.get(KEY)?.value as string);
  const privateKey = createPrivateKey({ key: stored.signing, format: "jwk" });
  const publicKey = { kty: "OKP", crv: "Ed25519", x: stored.signing.x };
  const kid = await calculateJwkThumbprint(publicKey);
  const hmacKey = Buffer.from(stored.hmac, "base64");
  const mac = (text: string, encoding: "base64" | "base64url"): string =>
    createHmac("sha256", hmacKey).update(text).digest(encoding);
  const statements = new LRUCache<string, Promise<string>>({ max: 20_000, ttl: STATEMENT_REUSE_MS });
  const callbackToken = (callId: string, attempt: number): string =>
    `${callId}.${attempt}.${mac(`callback/${callId}/${attempt}`, "base64url")}`;

  return {
    jwks: { keys: [{ ...publicKey, kid, alg: "EdDSA", use: "sig" }] },
    callerStatement({ tenant, agent, roles }, capability, provider) {
      const key = `${tenant}/${agent}/${capability}/${provider}/${roles.join("\n")}`;
      let statement = statements.get(key);
      if (!statement) {
        statement = new SignJWT({ tenant, roles, provider })
          .setProtectedHeader({ alg: "EdDSA", kid })
          .setIssuer("agent-reach")
          .setSubject(agent)
          .setAudience(capability)
          .setIssuedAt()
          .setExpirationTime(`${STATEMENT_LIFE_SECONDS}s`)
          .sign(privateKey);
        statements.set(key, statement);
      }
      return statement;
    },
    callbackToken,
    readCallbackToken(token) {
      const [callId = "", attempt] = token.split(".");
      const [given, expected] = [Buffer.from(token), Buffer.from(callbackToken(callId, Number(attempt)))];
      return given.length === expected.length && timingSafeEqual(given, expected)
        ? { callId, attempt: Number(attempt) }
        : undefined;
    },
    webhookSecret: (tenant, agent) => `whsec_${mac(`webhook/${tenant}/${agent}`, "base64")}`,
    pseudonym: (text) => mac(`pseudonym/${text}`, "base64url").slice(0, 22),
  };
}
