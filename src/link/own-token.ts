import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { chmod, readFile, writeFile } from "node:fs/promises";

/** The token in the file, which is made at the first start. */
export async function settleToken(file: string): Promise<string> {
  const saved = (await readFile(file, "utf8").catch(() => "")).trim();
  const token = saved || `link_${randomBytes(32).toString("base64url")}`;
  if (!saved) await writeFile(file, `${token}\n`, { mode: 0o600, flush: true });
  await chmod(file, 0o600);
  return token;
}

export function isSameSecret(given: string, secret: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", secret, "buffer"));
}
