import { Refusal } from "../base/errors.js";
import type { Directory } from "../stores/directory.js";
import type { Principal } from "./principal.js";
import type { Rights } from "./rights.js";

export interface TenantParts {
  directory: Directory;
  rights: Rights;
  catalogue: { tenants(): string[]; list(tenant: string): unknown[] };
}

/** Nothing creates a tenant, so one exists while something belongs to it. */
export async function listTenants(
  { directory, rights, catalogue }: TenantParts,
  principal: Principal,
): Promise<string[]> {
  if (!principal.operator) throw new Refusal("permission_denied", "Only the operator may list the tenants.");
  await directory.catchUp();
  const withCapabilities = catalogue.tenants().filter((tenant) => catalogue.list(tenant).length > 0);
  return [...new Set([...rights.tenants(), ...withCapabilities])].sort();
}
