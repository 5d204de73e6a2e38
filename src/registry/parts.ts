import type { Audit } from "../access/audit.js";
import type { Principal } from "../access/principal.js";
import type { Rights } from "../access/rights.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import type { Credentials } from "../adapters/credentials.js";
import type { Limits } from "../base/limits.js";
import type { Directory } from "../stores/directory.js";
import type { Ledger } from "../stores/ledger/ledger.js";
import type { Catalogue } from "./catalogue.js";
import type { Change } from "./records.js";
import type { CapabilityIndex } from "./routables.js";

/** What the registry's operations work with. */
export interface RegistryParts {
  directory: Directory;
  ledger: Ledger;
  catalogue: Catalogue;
  index: CapabilityIndex;
  rights: Rights;
  guard: AddressGuard;
  credentials: Credentials;
  audit: Audit;
  limits: Limits;
}

export function auditChanges({ audit }: RegistryParts, principal: Principal, changes: Change[]): Promise<void> {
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
