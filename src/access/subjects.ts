import type { Keys } from "./keys.js";

/** What is stored in place of a subject's id, which may itself be personal. Without the keys no guess can be checked. */
export function subjectKey(keys: Pick<Keys, "pseudonym">, tenant: string, subject: string): string {
  return keys.pseudonym(`subject/${tenant}/${subject}`);
}
