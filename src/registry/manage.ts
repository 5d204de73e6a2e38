import type { Audit } from "../access/audit.js";
import { type Principal, requireAdmin } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { nearNames } from "../declarations/names.js";
import type { Directory } from "../stores/directory.js";
import type { ReportStore } from "../stores/ledger/ledger.js";
import { auditChanges } from "./audit-changes.js";
import { type Capability, type Catalogue, type Instance, maySee } from "./catalogue.js";
import { removeInstance } from "./instances.js";
import { type CapabilityPlan, checkRemoval, planRemoval, putOffer, putRecord, startPlan } from "./plan.js";
import { type OfferRecord, offerName, REGISTRY_KEY, type RegistryChange } from "./records.js";
import type { CapabilityIndex } from "./routables.js";
import { writePlans } from "./writer.js";

/** A capability; with `agent`, that agent's offers of it; or an instance. */
export interface Selector {
  capability: string;
  agent: string;
  version: string;
  instanceId: string;
}

export interface ManageParts {
  ledger: ReportStore;
  directory: Directory;
  catalogue: Catalogue;
  index: CapabilityIndex;
  audit: Audit;
}

export function visibleCapability(catalogue: Catalogue, principal: Principal, name: string): Capability {
  const capability = catalogue.get(principal.tenant, name);
  if (capability && maySee(principal, capability)) return capability;
  const visible = catalogue.list(principal.tenant).flatMap((one) => (maySee(principal, one) ? one.name : []));
  const [near] = nearNames(name, visible, 1);
  throw new Refusal("not_found", `There is no capability named ${name}.${near ? ` Did you mean ${near.name}?` : ""}`);
}

/** Changes one capability as a transaction. `edit` may run more than once. */
export async function editCapability(
  parts: ManageParts,
  principal: Principal,
  name: string,
  edit: (plan: CapabilityPlan, capability: Capability) => void,
): Promise<RegistryChange[]> {
  await parts.directory.catchUp();
  visibleCapability(parts.catalogue, principal, name);
  const changes = new Map<string, RegistryChange>();
  function plan(): CapabilityPlan {
    const capability = parts.catalogue.get(principal.tenant, name);
    const planned = startPlan(name, capability);
    if (capability) edit(planned, capability);
    for (const change of planned.changes) changes.set(`${change.kind} ${change.name}`, change);
    return planned;
  }
  await writePlans(parts.directory, principal.tenant, [name], plan, () => {});
  await auditChanges(parts.audit, principal, [...changes.values()]);
  await parts.index.settled(principal.tenant);
  return [...changes.values()];
}

function selects({ agent, version }: Selector, { spec }: OfferRecord): boolean {
  return (!agent || spec.agent === agent) && (!version || spec.version === version);
}

function noOffer({ capability, agent, version }: Selector): Refusal {
  return new Refusal(
    "not_found",
    `${capability} has no offer${agent && ` by ${agent}`}${version && ` of version ${version}`}.`,
  );
}

export async function deleteSelected(
  parts: ManageParts,
  principal: Principal,
  selector: Selector,
): Promise<{ changes: RegistryChange[]; recentCallers: string[] }> {
  const { tenant } = principal;
  if (selector.instanceId) {
    const instances = selectInstances(parts.catalogue, principal, selector);
    for (const instance of instances) await removeInstance(parts.directory, instance);
    return { changes: await instanceChanges(parts.audit, principal, instances, "deleted"), recentCallers: [] };
  }
  const { capability: name } = selector;
  const recentCallers = await parts.ledger.recentCallers({ tenant, capability: name });
  const changes = await editCapability(parts, principal, name, (plan) => {
    if (plan.offers.size > 0 && ![...plan.offers.values()].some((offer) => selects(selector, offer)))
      throw noOffer(selector);
    checkRemoval(plan, principal, (offer) => selects(selector, offer));
    planRemoval(plan, (offer) => selects(selector, offer));
  });
  return { changes, recentCallers };
}

export async function setEnabled(
  parts: ManageParts,
  principal: Principal,
  selector: Selector,
  enabled: boolean,
): Promise<RegistryChange[]> {
  requireAdmin(principal, "disable or enable anything");
  const action = enabled ? "enabled" : "disabled";
  const disabled = enabled ? undefined : true;
  if (selector.instanceId) {
    const instances = selectInstances(parts.catalogue, principal, selector).filter(
      ({ holder }) => parts.catalogue.isDisabled(holder) === enabled,
    );
    for (const { holder } of instances) {
      const key = REGISTRY_KEY.disabledInstance(holder);
      await parts.directory.write(enabled ? { delete: [key] } : { put: [{ key, value: "true" }] });
    }
    return instanceChanges(parts.audit, principal, instances, action);
  }
  const { capability: name } = selector;
  return editCapability(parts, principal, name, (plan, { record }) => {
    if (!selector.agent && !selector.version) {
      // Only a decision by id is bound to the values that were shown.
      if (enabled && (record.unreviewed || (record.held === "captures" && !record.disabled))) {
        const message = `${name} waits for a decision, and enabling does not accept it. See it with \`reach pending ${name}\`, and accept it with \`reach accept ${name}\`.`;
        throw new Refusal("invalid_request", message);
      }
      if (record.unreviewed ? record.adminDecides : record.disabled === disabled) return;
      putRecord(plan, { ...record, disabled, adminDecides: record.unreviewed });
      plan.changes.push({ kind: "capability", name, action });
      return;
    }
    const selected = [...plan.offers].filter(([, offer]) => selects(selector, offer));
    if (selected.length === 0) throw noOffer(selector);
    for (const [key, offer] of selected.filter(([, one]) => one.disabled !== disabled)) {
      putOffer(plan, key, { ...offer, disabled, withdrawn: undefined });
      plan.changes.push({ kind: "offer", name: offerName(name, offer.spec), action });
    }
  });
}

function selectInstances(catalogue: Catalogue, principal: Principal, { instanceId, agent }: Selector): Instance[] {
  const instances = catalogue.instances(principal.tenant).filter(({ id, holder }) => {
    const holderAgent = holder.split("/")[1];
    return (
      id === instanceId && (!agent || holderAgent === agent) && (principal.admin || holderAgent === principal.agent)
    );
  });
  if (instances.length === 0) throw new Refusal("not_found", `No live instance has the id ${instanceId}.`);
  return instances;
}

async function instanceChanges(
  audit: Audit,
  principal: Principal,
  instances: Instance[],
  action: RegistryChange["action"],
): Promise<RegistryChange[]> {
  const changes = instances.map(({ id }): RegistryChange => ({ kind: "instance", name: id, action }));
  await auditChanges(audit, principal, changes);
  return changes;
}
