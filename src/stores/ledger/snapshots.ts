import { deleteBatch } from "./batches.js";
import { matching, rowsStatement, type Sql, sql, type Tx } from "./sql.js";
import { countBytes, fitsShare, readQuotaUse, type Stored } from "./stored-bytes.js";

export const MAX_LAYERS = 256;
/** What a row and its index entries take beside its lists and fields, so that empty snapshots are not free. */
const ROW_BYTES = 512;

export interface NewSnapshot {
  ref: string;
  tenant: string;
  owner: string;
  sessionId: string;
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
}

const KEEP = rowsStatement<{ ref: string; until: number }>(
  { ref: "text", until: "bigint" },
  "update snapshots set kept_until = :until {from rows} where ref = :ref and kept_until < :until",
);
const READ_LAYER = rowsStatement<{ ref: string }>(
  { ref: "text" },
  "select ref, share, fields from snapshots {and rows} where ref = :ref",
);

/** A snapshot that has not expired. */
export async function findSnapshot(tx: Tx, key: { tenant: string; ref: string }): Promise<SnapshotHead | undefined> {
  const [head] = await tx.query<SnapshotHead>(sql`
    select owner, session_id as "sessionId", bases, total_bytes as "totalBytes" from snapshots
     where ref = ${key.ref} and tenant = ${key.tenant} and expires_at > ${tx.now}`);
  return head;
}

/** Gives the time of expiry. */
export async function putSnapshot(
  tx: Tx,
  { ref, tenant, owner, sessionId, baseRef, share, fieldsJson, ttlMs, limits }: NewSnapshot,
): Promise<number | "no_base" | "too_large" | "too_deep" | "over_quota"> {
  const base = baseRef === undefined ? undefined : await findSnapshot(tx, { tenant, ref: baseRef });
  if (baseRef !== undefined && (base?.owner !== owner || base.sessionId !== sessionId)) return "no_base";
  const bases: string[] = base ? [...JSON.parse(base.bases), baseRef] : [];
  const fieldBytes = Buffer.byteLength(fieldsJson);
  const totalBytes = fieldBytes + (base?.totalBytes ?? 0);
  if (totalBytes > limits.snapshotBytes) return "too_large";
  if (bases.length >= MAX_LAYERS) return "too_deep";
  const [basesJson, shareJson] = [JSON.stringify(bases), JSON.stringify(share)];
  const bytes = ROW_BYTES + fieldBytes + Buffer.byteLength(sessionId + basesJson + shareJson);
  if (!fitsShare(await readQuotaUse(tx, tenant, owner), bytes, limits.tenantBytes)) return "over_quota";
  const until = tx.now + ttlMs;
  await tx.query(sql`
    insert into snapshots (ref, tenant, owner, session_id, base_ref, bases, expires_at, kept_until, bytes, total_bytes,
                           share, fields)
    values (${ref}, ${tenant}, ${owner}, ${sessionId}, ${baseRef ?? null}, ${basesJson}, ${until}, ${until}, ${bytes},
            ${totalBytes}, ${shareJson}, ${fieldsJson})`);
  await tx.forRows(
    KEEP,
    bases.map((layer) => ({ ref: layer, until })),
  );
  await countBytes(tx, "context", [{ tenant, agent: owner, bytes }]);
  return until;
}

/** A snapshot that has not expired, with its layers, oldest first. */
export async function readSnapshot(
  tx: Tx,
  key: { tenant: string; ref: string },
): Promise<(SnapshotHead & { layers: Layer[] }) | undefined> {
  const head = await findSnapshot(tx, key);
  if (!head) return undefined;
  const refs: string[] = [...JSON.parse(head.bases), key.ref];
  const layers = await tx.forRows<{ ref: string }, Layer>(
    READ_LAYER,
    refs.map((ref) => ({ ref })),
  );
  if (layers.length < refs.length) return undefined;
  return { ...head, layers: layers.sort((a, b) => refs.indexOf(a.ref) - refs.indexOf(b.ref)) };
}

/** Deletes a batch of snapshots, whatever builds on them. */
export async function deleteSnapshots(tx: Tx, due: Sql): Promise<Stored[]> {
  const deleted = await deleteBatch<Stored>(tx, "snapshots", "ref", due, "tenant, owner as agent, bytes");
  await countBytes(tx, "context", deleted, -1);
  return deleted;
}

/** Deletes a batch of an agent's snapshots, of one session or of all, and says how many. */
export async function deleteSnapshotsOf(
  tx: Tx,
  { tenant, owner, sessionId }: { tenant: string; owner: string; sessionId?: string },
): Promise<number> {
  const owned = sql`snapshots where tenant = ${tenant} and owner = ${owner} ${matching({ session_id: sessionId })}`;
  return (await deleteSnapshots(tx, owned)).length;
}

/**
 * Makes a snapshot expire now. Its row goes, and so do those of expired bases, unless something else builds on them.
 * False when the agent has no such snapshot.
 */
export async function endSnapshot(
  tx: Tx,
  { tenant, owner, ref }: { tenant: string; owner: string; ref: string },
): Promise<boolean> {
  const head = await findSnapshot(tx, { tenant, ref });
  if (head?.owner !== owner) return false;
  await tx.query(sql`update snapshots set expires_at = 0 where ref = ${ref}`);
  for (const layer of [ref, ...(JSON.parse(head.bases) as string[]).reverse()]) {
    const [row] = await tx.query<{ expiresAt: number; keptUntil: number; neededUntil: number | null }>(sql`
      select expires_at as "expiresAt", kept_until as "keptUntil",
             (select max(kept_until) from snapshots where base_ref = ${layer}) as "neededUntil"
        from snapshots where ref = ${layer}`);
    const until = Math.max(row?.expiresAt ?? 0, row?.neededUntil ?? 0);
    if (until === row?.keptUntil) break;
    if (until > tx.now) await tx.query(sql`update snapshots set kept_until = ${until} where ref = ${layer}`);
    else await deleteSnapshots(tx, sql`snapshots where ref = ${layer}`);
  }
  return true;
}
