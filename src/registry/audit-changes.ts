import type { Audit } from "../access/audit.js";
import type { Principal } from "../access/principal.js";
import type { RegistryChange } from "./records.js";

export function auditChanges(audit: Audit, principal: Principal, changes: RegistryChange[]): Promise<void> {
  const rows = changes.map(({ kind, name, action, fields = [] }) => {
    const [subject = name, ...offer] = name.split(" ");
    return {
      action: `${kind}.${action.replace(/(?<=ept|ect)ed$|d$/, "")}`,
      subject,
      basis: [offer.join(" "), ...fields].filter(Boolean).join("; "),
    };
  });
  return audit(principal, ...rows);
}
