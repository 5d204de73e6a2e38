export const BATCH_ROWS = 500;
/** SQLite overwrites what it deletes, and every other write waits meanwhile. */
export const BATCH_BYTES = 8 * 1024 * 1024;

/** The first of the rows, up to the one that fills a batch. */
export function withinBatch<Row extends { bytes: number }>(rows: Row[], maxBytes = BATCH_BYTES): Row[] {
  let bytes = 0;
  return rows.filter((row) => {
    const fits = bytes < maxBytes;
    bytes += row.bytes;
    return fits;
  });
}

/** Whether a batch stopped at one of its limits, so that more may be due. */
export function isFullBatch(rows: { bytes: number }[]): boolean {
  return rows.length === BATCH_ROWS || rows.reduce((sum, { bytes }) => sum + bytes, 0) >= BATCH_BYTES;
}
