const UNITS = ["KiB", "MiB", "GiB", "TiB"];

/** A size for people, such as `512 B` or `1.5 MiB`. */
export function bytesText(bytes: number): string {
  const power = Math.min(UNITS.length, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${UNITS[power - 1]}`;
}
