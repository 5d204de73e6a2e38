import { rowsStatement, sql, type Tx } from "./sql.js";

/** `receipts` counts the payloads of ended calls; `shared` counts context and events. */
export type StoredKind = "receipts" | "shared";

interface Stored {
  tenant: string;
  bytes: number;
}

const ADD = rowsStatement<Stored & { kind: StoredKind }>(
  { tenant: "text", kind: "text", bytes: "bigint" },
  `insert into stored_bytes (tenant, kind, bytes) select :tenant, :kind, :bytes {from rows} where true
   on conflict (tenant, kind) do update set bytes = stored_bytes.bytes + excluded.bytes`,
);

export async function countBytes(tx: Tx, kind: StoredKind, rows: Stored[], sign: 1 | -1 = 1): Promise<void> {
  const sums = new Map<string, number>();
  for (const { tenant, bytes } of rows) if (bytes !== 0) sums.set(tenant, (sums.get(tenant) ?? 0) + sign * bytes);
  await tx.forRows(
    ADD,
    [...sums].map(([tenant, bytes]) => ({ tenant, kind, bytes })),
  );
}

/** What counts against a tenant's quota: its queue, context and events. */
export async function quotaBytes(tx: Tx, tenant: string): Promise<number> {
  const [row] = await tx.query<{ bytes: number }>(sql`
    select coalesce((select sum(bytes) from lanes where tenant = ${tenant}), 0)
         + coalesce((select bytes from stored_bytes where tenant = ${tenant} and kind = 'shared'), 0) as bytes`);
  return row?.bytes ?? 0;
}
