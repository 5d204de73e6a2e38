import { BATCH_ROWS, isFullBatch, withinBatch } from "./batches.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { listOf, matching, type Sql, sql } from "./sql.js";
import { countBytes, dropEmptyCounts, fitsShare, type QuotaUse, readQuotaUse, stillFitsShare } from "./stored-bytes.js";

export const MAX_LAYERS = 256;
/** What a row and its index entries take beside its lists and fields, so that empty snapshots are not free. */
const ROW_BYTES = 512;

export interface NewSnapshot {
  ref: string;
  tenant: string;
  owner: string;
  sessionId: string;
  subject?: string;
  baseRef?: string;
  share: string[];
  fieldsJson: string;
  ttlMs: number;
  limits: { snapshotBytes: number; tenantBytes: number };
}

export interface SnapshotHead {
  owner: string;
  sessionId: string;
  /** JSON list of the layers beneath, oldest first. */
  bases: string;
  totalBytes: number;
}

export interface Layer {
  ref: string;
  /** JSON list of patterns. */
  share: string;
  fields: string;
  subject: string | null;
}

export interface SnapshotKey {
  tenant: string;
  ref: string;
}

export type SnapshotRefusal = "no_base" | "too_large" | "too_deep" | "over_quota";

const selectHead = ({ tenant, ref }: SnapshotKey, now: number): Sql => sql`
  select owner, session_id as "sessionId", bases, total_bytes as "totalBytes" from snapshots
   where ref = ${ref} and tenant = ${tenant} and expires_at > ${now}`;

export async function findSnapshot(db: Database, key: SnapshotKey): Promise<SnapshotHead | undefined> {
  return (await db.lookUp<SnapshotHead>(selectHead(key, db.now())))[0];
}

export function putSnapshot(db: Database, snapshot: NewSnapshot): Promise<number | SnapshotRefusal> {
  const { ref, tenant, owner, sessionId, baseRef, share, fieldsJson, ttlMs, limits } = snapshot;
  const fieldBytes = Buffer.byteLength(fieldsJson);
  return db.transact(async ({ now, commit }) => {
    const findBase = selectHead({ tenant, ref: baseRef ?? "" }, now);
    const [[base], [use]] = await db.lookUpAll<[SnapshotHead, QuotaUse]>(findBase, readQuotaUse(tenant, owner));
    if (baseRef !== undefined && (base?.owner !== owner || base.sessionId !== sessionId)) return "no_base";
    const bases: string[] = base ? [...JSON.parse(base.bases), baseRef] : [];
    const totalBytes = fieldBytes + (base?.totalBytes ?? 0);
    if (totalBytes > limits.snapshotBytes) return "too_large";
    if (bases.length >= MAX_LAYERS) return "too_deep";
    const [basesJson, shareJson] = [JSON.stringify(bases), JSON.stringify(share)];
    const bytes = ROW_BYTES + fieldBytes + Buffer.byteLength(sessionId + basesJson + shareJson);
    if (!fitsShare(use as QuotaUse, bytes, limits.tenantBytes)) return "over_quota";
    const until = now + ttlMs;
    const fits = stillFitsShare(tenant, owner, bytes, limits.tenantBytes);
    await commit({
      tenant,
      agent: owner,
      locks: [LOCK.quota(tenant)],
      condition: base ? sql`${fits} and exists (${findBase})` : fits,
      statements: [
        sql`insert into snapshots (ref, tenant, owner, session_id, base_ref, bases, expires_at, kept_until, bytes,
                                   total_bytes, share, fields, subject)
            values (${ref}, ${tenant}, ${owner}, ${sessionId}, ${baseRef}, ${basesJson}, ${until}, ${until}, ${bytes},
                    ${totalBytes}, ${shareJson}, ${fieldsJson}, ${snapshot.subject})`,
        sql`update snapshots set kept_until = ${until} where ref in ${listOf(db.dialect, bases)} and kept_until + 0 < ${until}`,
        countBytes(sql`values ('context', ${tenant}, ${owner}, ${bytes})`),
      ],
    });
    return until;
  });
}

export async function readSnapshot(
  db: Database,
  key: SnapshotKey,
): Promise<(SnapshotHead & { layers: Layer[] }) | undefined> {
  const head = await findSnapshot(db, key);
  if (!head) return undefined;
  const refs: string[] = [...JSON.parse(head.bases), key.ref];
  const layers = await db.lookUp<Layer>(
    sql`select ref, share, fields, subject from snapshots where ref in ${listOf(db.dialect, refs)}`,
  );
  if (layers.length < refs.length) return undefined;
  return { ...head, layers: layers.sort((a, b) => refs.indexOf(a.ref) - refs.indexOf(b.ref)) };
}

/** The statements that delete snapshots, whatever builds on them, under their tenants' quota locks. */
export function deleting(where: Sql, tenants: Sql): Sql[] {
  return [
    countBytes(sql`select 'context', tenant, owner, -sum(bytes) from snapshots where ${where} group by 2, 3`),
    dropEmptyCounts("context", tenants),
    sql`delete from snapshots where ${where}`,
  ];
}

async function deleteBatch(db: Database, where: Sql): Promise<{ bytes: number }[]> {
  const due = withinBatch(
    await db.lookUp<SnapshotKey & { bytes: number }>(
      sql`select ref, tenant, bytes from snapshots where ${where} limit ${BATCH_ROWS}`,
    ),
  );
  if (due.length === 0) return due;
  const [refs, tenants] = [due.map(({ ref }) => ref), [...new Set(due.map(({ tenant }) => tenant))]];
  const statements = deleting(sql`ref in ${listOf(db.dialect, refs)} and ${where}`, listOf(db.dialect, tenants));
  await db.write(() => ({ locks: tenants.map(LOCK.quota), statements }));
  return due;
}

/** Deletes a batch, and says whether it was a full one. */
export async function deleteExpiredSnapshots(db: Database, now: number): Promise<boolean> {
  return isFullBatch(await deleteBatch(db, sql`kept_until < ${now}`));
}

export async function deleteSnapshotsOf(
  db: Database,
  { tenant, owner, sessionId }: { tenant: string; owner: string; sessionId?: string },
): Promise<number> {
  return (await deleteBatch(db, sql`tenant = ${tenant} and owner = ${owner} ${matching({ session_id: sessionId })}`))
    .length;
}

export async function endSnapshot(
  db: Database,
  { tenant, owner, ref }: SnapshotKey & { owner: string },
): Promise<boolean> {
  const head = await findSnapshot(db, { tenant, ref });
  if (head?.owner !== owner) return false;
  const layers = [ref, ...(JSON.parse(head.bases) as string[]).reverse()];
  // From the top down, each layer is kept for as long as it, or one that builds on it, still needs it.
  const shorten = layers.map((layer) => {
    const needed = sql`(select max(until) from (select expires_at as until from snapshots where ref = ${layer}
                          union all select max(kept_until) from snapshots where base_ref = ${layer}) as needs)`;
    return sql`update snapshots set kept_until = ${needed} where ref = ${layer} and kept_until <> ${needed}`;
  });
  await db.write((now) => ({
    tenant,
    agent: owner,
    locks: [LOCK.quota(tenant)],
    statements: [
      sql`update snapshots set expires_at = 0 where ref = ${ref}`,
      ...shorten,
      ...deleting(sql`ref in ${listOf(db.dialect, layers)} and kept_until + 0 <= ${now}`, sql`(${tenant})`),
    ],
  }));
  return true;
}
