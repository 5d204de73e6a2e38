import type { Directory } from "../stores/directory.js";
import { ACCESS_KEY, type Rights } from "./rights.js";

/** What one sign-out counts as, against an allowance as large as that of the tenant's tokens. */
const SIGN_OUT_BYTES = 1024;
const MOST_MERGED = 90;

/**
 * Refuses the JWTs that were issued until now. A JWT may last for years, so a sign-out never expires. When a tenant has
 * too many, its oldest ones are merged into one that covers all its agents. That can refuse more JWTs, but never fewer.
 */
export async function signOut(
  directory: Directory,
  rights: Rights,
  { tenant, key, tenantBytes }: { tenant: string; key: string; tenantBytes: number },
): Promise<void> {
  const timeOf = (one: string): number => Number(directory.get(one)?.value ?? 0);
  // After the clock has gone back, an earlier sign-out may reach further than this one.
  await directory.write({ put: [{ key, value: `${Math.max(Date.now(), timeOf(key))}` }] });

  const most = Math.floor(tenantBytes / SIGN_OUT_BYTES);
  const everyone = ACCESS_KEY.signedOut(tenant, "");
  while (rights.signOutKeys(tenant).size > most) {
    const oldest = [...rights.signOutKeys(tenant)]
      .filter((one) => one !== everyone)
      .map((one) => ({ one, at: timeOf(one) }))
      .sort((a, b) => a.at - b.at)
      .slice(0, Math.min(MOST_MERGED, Math.ceil(most / 2)))
      .map(({ one }) => one);
    const merged = [everyone, ...oldest];
    await directory.write({
      expect: merged.map((one) => ({ key: one, revision: directory.get(one)?.revision ?? 0 })),
      put: [{ key: everyone, value: `${Math.max(...merged.map(timeOf))}` }],
      delete: oldest,
    });
  }
}
