import { hash, randomBytes } from "node:crypto";
import { Refusal } from "../base/errors.js";
import type { Directory } from "../stores/directory.js";
import type { Principal } from "./principal.js";

const CODE_SECONDS = 60;
const SIGN_IN_MS = 12 * 3_600_000;

/** A browser's sign-in. It has no rights of its own, so revoking the token behind it ends it too. */
export interface ConsoleSignIn {
  identity: string;
  expiresAt: number;
}

const codeKey = (code: string): string => `console-code/${hash("sha256", code)}`;
const signInKey = (secretHash: string): string => `console-sign-in/${secretHash}`;

export async function createSignInCode(directory: Directory, principal: Principal): Promise<string> {
  const code = randomBytes(24).toString("base64url");
  const expiresAt = Math.min(principal.expiresAt ?? Number.POSITIVE_INFINITY, Date.now() + SIGN_IN_MS);
  const value = JSON.stringify({ identity: principal.identity, expiresAt } satisfies ConsoleSignIn);
  await directory.write({ put: [{ key: codeKey(code), value, lease: await directory.grantLease(CODE_SECONDS) }] });
  return code;
}

export async function redeemSignInCode(
  directory: Directory,
  code: string,
): Promise<{ token: string; expiresAt: number }> {
  await directory.catchUp();
  const key = codeKey(code);
  const entry = directory.get(key);
  if (entry) {
    const { expiresAt }: ConsoleSignIn = JSON.parse(entry.value);
    const token = `reach_console_${randomBytes(32).toString("base64url")}`;
    const lease = await directory.grantLease(Math.max(2, Math.ceil((expiresAt - Date.now()) / 1000)));
    const put = [{ key: signInKey(hash("sha256", token)), value: entry.value, lease }];
    if (await directory.write({ expect: [{ key, revision: entry.revision }], delete: [key], put }))
      return { token, expiresAt };
  }
  throw new Refusal("unauthenticated", "The sign-in code has been used or has expired. Run `reach console` again.");
}

export function findSignIn(directory: Directory, secretHash: string): ConsoleSignIn | undefined {
  const entry = directory.get(signInKey(secretHash));
  return entry && JSON.parse(entry.value);
}
