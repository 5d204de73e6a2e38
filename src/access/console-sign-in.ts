import { hash, randomBytes } from "node:crypto";
import { Refusal } from "../base/errors.js";
import type { Directory } from "../stores/directory.js";
import type { Audit } from "./audit.js";
import type { Principal } from "./principal.js";
import type { Rights } from "./rights.js";
import type { Issuers } from "./sign-ins/issuers.js";
import { baseIdentityOf, type NewSignIn, type SignIns } from "./sign-ins/sign-ins.js";

const CODE_SECONDS = 60;
const SIGN_IN_MS = 12 * 3_600_000;
/** How many codes one agent has at once. One more ends the oldest. */
const SLOTS = 20;

const codeKey = (code: string): string => `console-code/${hash("sha256", code)}`;

export interface ConsoleSignInParts {
  directory: Directory;
  rights: Rights;
  signIns: SignIns;
  issuers: Issuers;
  audit: Audit;
}

interface ConsoleToken {
  token: string;
  expiresAt: number;
}

/** The sign-in that the code gives has no rights of its own, so it ends with the token or sign-in that asks. */
export async function createSignInCode(
  { directory, rights, audit }: ConsoleSignInParts,
  principal: Principal,
): Promise<string> {
  const code = randomBytes(24).toString("base64url");
  const { tenant, agent, signIn: parent } = principal;
  const makerEnd = rights.resolve(principal.identity)?.expiresAt ?? Number.POSITIVE_INFINITY;
  const expiresAt = Math.min(makerEnd, Date.now() + SIGN_IN_MS);
  const value = JSON.stringify({ agent, identity: baseIdentityOf(principal), expiresAt, parent } satisfies NewSignIn);
  await putInSlot(directory, `code/${tenant}/${agent}`, { key: codeKey(code), value, ttlSeconds: CODE_SECONDS });
  await audit(principal, { action: "console.sign_in", subject: agent });
  return code;
}

export async function redeemSignInCode(
  { directory, signIns }: ConsoleSignInParts,
  code: string,
): Promise<ConsoleToken> {
  await directory.catchUp();
  const key = codeKey(code);
  const entry = directory.get(key);
  if (entry && (await directory.write({ expect: [{ key, revision: entry.revision }], delete: [key] })))
    return signIns.startConsole(JSON.parse(entry.value));
  throw new Refusal("unauthenticated", "The sign-in code has been used or has expired. Run `reach console` again.");
}

export async function finishAtIssuer(
  { issuers, signIns }: ConsoleSignInParts,
  ...answer: Parameters<Issuers["finish"]>
): Promise<ConsoleToken> {
  const { identity, refreshToken } = await issuers.finish(...answer);
  const expiresAt = Date.now() + SIGN_IN_MS;
  const fields = { agent: identity.agent, identity: { ...identity, expiresAt }, expiresAt, atIssuer: true };
  return signIns.startConsole(fields, refreshToken);
}

/** Writes a key with a lease, in a free one of the group's slots or else in place of its oldest. */
async function putInSlot(
  directory: Directory,
  group: string,
  { key, value, ttlSeconds }: { key: string; value: string; ttlSeconds: number },
): Promise<void> {
  const slots = Array.from({ length: SLOTS }, (_, index) => `console-slot/${group}/${index}`);
  const revisionOf = (slot: string): number => directory.get(slot)?.revision ?? 0;
  const lease = await directory.grantLease(ttlSeconds);
  for (let tries = 0; tries < SLOTS; tries++) {
    const slot = slots.reduce((oldest, one) => (revisionOf(one) < revisionOf(oldest) ? one : oldest));
    const endedLease = directory.get(slot)?.value;
    const put = [
      { key, value, lease },
      { key: slot, value: lease, lease },
    ];
    if (!(await directory.write({ expect: [{ key: slot, revision: revisionOf(slot) }], put }))) continue;
    if (endedLease) await directory.revokeLease(endedLease);
    return;
  }
  await directory.revokeLease(lease);
  throw new Refusal("rate_limited", "The agent is signing in too many times at once.", { retryAfterMs: 1000 });
}
