import { type Loop, startLoop } from "../base/loop.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
import type { Logger } from "../telemetry/log.js";
import type { Identity } from "./principal.js";
import { ACCESS_KEY, type Rights, type TokenRecord } from "./rights.js";

const DAY_MS = 86_400_000;
const LONGEST_PAUSE_MS = 10 * 60_000;

interface Parts {
  directory: Directory;
  rights: Rights;
  ledger: { readCertainTime(): Promise<number>; listIdentitiesInUse(): Promise<string[]> };
  log: Logger;
}

/** Deletes tokens `keepDays` after they were revoked or expired. A token that is not there is refused all the same. */
export function startTokenCollection({ directory, rights, ledger, log }: Parts, keepDays: number): Loop {
  const keepMs = keepDays * DAY_MS;
  return startLoop("collecting tokens", Math.max(100, Math.min(LONGEST_PAUSE_MS, keepMs / 4)), log, async () => {
    const cutoff = (await ledger.readCertainTime()) - keepMs;
    const due = rights.tokens().filter((token) => endOf(token) < cutoff);
    // Expiry lets accepted work run, and that work gets its rights from the token.
    const identities = due.some(({ revoked }) => !revoked) ? await ledger.listIdentitiesInUse() : [];
    const inUse = new Set(
      identities.map((text): Identity => JSON.parse(text)).map((who) => "token" in who && who.token),
    );
    const unused = due.filter(({ id, revoked }) => revoked || !inUse.has(id));
    await deleteTokens(directory, unused);
    return undefined;
  });
}

function endOf({ revoked, revokedAt, createdAt, expiresAt = Number.POSITIVE_INFINITY }: TokenRecord): number {
  return revoked ? (revokedAt ?? createdAt) : expiresAt;
}

export async function deleteTokens(directory: Directory, tokens: TokenRecord[]): Promise<void> {
  // The record of a revoked operator token is kept. Without it, a start with the same REACH_ADMIN_TOKEN would install
  // that token again.
  const keys = tokens.flatMap(({ id, operator }) => (operator ? [] : ACCESS_KEY.token(id)));
  while (keys.length > 0) await directory.write({ delete: keys.splice(0, WRITE_LIMITS.operations) });
}
