import { hash, randomBytes } from "node:crypto";
import { Refusal } from "../base/errors.js";
import type { Directory } from "../stores/directory.js";
import type { Audit } from "./audit.js";
import type { Principal } from "./principal.js";

const CODE_SECONDS = 60;
const SIGN_IN_MS = 12 * 3_600_000;
/** How many codes, and how many sign-ins, one agent has at once. One more ends the oldest. */
const SLOTS = 20;

/** A browser's sign-in. It has no rights of its own, so revoking the token behind it ends it too. */
export interface ConsoleSignIn {
  identity: string;
  expiresAt: number;
  /** The tenant and the agent. */
  holder: string;
}

const codeKey = (code: string): string => `console-code/${hash("sha256", code)}`;
const signInKey = (secretHash: string): string => `console-sign-in/${secretHash}`;

export interface ConsoleSignInParts {
  directory: Directory;
  audit: Audit;
}

export async function createSignInCode(
  { directory, audit }: ConsoleSignInParts,
  principal: Principal,
): Promise<string> {
  const code = randomBytes(24).toString("base64url");
  const expiresAt = Math.min(principal.expiresAt ?? Number.POSITIVE_INFINITY, Date.now() + SIGN_IN_MS);
  const holder = `${principal.tenant}/${principal.agent}`;
  const value = JSON.stringify({ identity: principal.identity, expiresAt, holder } satisfies ConsoleSignIn);
  await putInSlot(directory, `code/${holder}`, { key: codeKey(code), value, ttlSeconds: CODE_SECONDS });
  await audit(principal, { action: "console.sign_in", subject: principal.agent });
  return code;
}

export async function redeemSignInCode(
  { directory }: ConsoleSignInParts,
  code: string,
): Promise<{ token: string; expiresAt: number }> {
  await directory.catchUp();
  const key = codeKey(code);
  const entry = directory.get(key);
  // The code is spent first, so that those who race for it cost the Directory no lease.
  if (entry && (await directory.write({ expect: [{ key, revision: entry.revision }], delete: [key] }))) {
    const { expiresAt, holder }: ConsoleSignIn = JSON.parse(entry.value);
    const token = `reach_console_${randomBytes(32).toString("base64url")}`;
    const ttlSeconds = Math.max(2, Math.ceil(Math.min(SIGN_IN_MS, expiresAt - Date.now()) / 1000));
    const signIn = { key: signInKey(hash("sha256", token)), value: entry.value, ttlSeconds };
    await putInSlot(directory, `sign-in/${holder}`, signIn);
    return { token, expiresAt };
  }
  throw new Refusal("unauthenticated", "The sign-in code has been used or has expired. Run `reach console` again.");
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

export function findSignIn(directory: Directory, secretHash: string): ConsoleSignIn | undefined {
  const entry = directory.get(signInKey(secretHash));
  return entry && JSON.parse(entry.value);
}
