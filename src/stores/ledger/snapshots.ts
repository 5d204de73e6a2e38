import { rowsStatement, sql, type Tx } from "./sql.js";
import { countBytes, quotaBytes } from "./stored-bytes.js";

export const MAX_LAYERS = 256;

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
  const bytes = Buffer.byteLength(fieldsJson);
  const totalBytes = bytes + (base?.totalBytes ?? 0);
  if (totalBytes > limits.snapshotBytes) return "too_large";
  if (bases.length >= MAX_LAYERS) return "too_deep";
  if ((await quotaBytes(tx, tenant)) + bytes > limits.tenantBytes) return "over_quota";
  const until = tx.now + ttlMs;
  await tx.query(sql`
    insert into snapshots (ref, tenant, owner, session_id, bases, expires_at, kept_until, bytes, total_bytes, share, fields)
    values (${ref}, ${tenant}, ${owner}, ${sessionId}, ${JSON.stringify(bases)}, ${until}, ${until}, ${bytes},
            ${totalBytes}, ${JSON.stringify(share)}, ${fieldsJson})`);
  await tx.forRows(
    KEEP,
    bases.map((layer) => ({ ref: layer, until })),
  );
  await countBytes(tx, "shared", [{ tenant, bytes }]);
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
