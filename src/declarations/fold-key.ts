/** One spelling for the keys that a tool may take for the same field: many bind `isAdmin` and `IS_ADMIN` to `is_admin`. */
export function foldKey(key: string): string {
  // Through lower case, since Go's decoder takes the Kelvin sign for a K.
  return key
    .toLowerCase()
    .toUpperCase()
    .replace(/(?<=[^_-])[_-]+(?=[^_-])/g, "");
}
