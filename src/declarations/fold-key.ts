/** One spelling for the keys that a tool may take for the same field: many bind `isAdmin` and `IS_ADMIN` to `is_admin`. */
export function foldKey(key: string): string {
  // The key is lower-cased first, because Go's decoder treats the Kelvin sign as a K.
  return key
    .toLowerCase()
    .toUpperCase()
    .replace(/(?<=[^_-])[_-]+(?=[^_-])/g, "");
}
