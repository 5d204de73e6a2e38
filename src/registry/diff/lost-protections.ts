import { isDeepStrictEqual } from "node:util";
import { fitsWildcard } from "../../adapters/wildcard.js";
import { foldKey } from "../../declarations/fold-key.js";
import type { Mask } from "../../declarations/masks.js";
import type { ApprovalRule, Policy } from "../../declarations/types.js";
import { someOf } from "../warnings.js";

// A protection is lost unless what replaces it plainly covers as much. A pattern covers another if it fits that one's text.

export function lostByPolicy(before: Policy, after: Policy): string[] {
  const found = (before.masks ?? []).flatMap((mask) => lostOfMask(mask, after.masks ?? []));
  for (const rule of before.approvals ?? []) {
    if (after.approvals?.some((one) => coversApproval(one, rule))) continue;
    const calls = `${rule.effect ? `${rule.effect} ` : ""}calls of ${rule.capability ?? "*"}`;
    found.push(`${calls}${rule.when ? ` where ${rule.when}` : ""} may now run without approval`);
  }
  for (const { capability, require } of before.rules) {
    if (!after.rules.some((rule) => fitsWildcard(rule.capability, capability) && rule.require === require))
      found.push(`calls of ${capability} no longer have to meet ${require}`);
  }
  for (const exclusion of before.exclusions) {
    if (!after.exclusions.some((one) => isDeepStrictEqual(one, exclusion)))
      found.push(`intents with "${exclusion.whenIntentHas[0]}" may now find capabilities that were excluded`);
  }
  return [...new Set(found)];
}

function coversApproval(rule: ApprovalRule, earlier: ApprovalRule): boolean {
  const { capability = "*", effect, when } = rule;
  return (
    fitsWildcard(capability, earlier.capability ?? "*") &&
    (effect === undefined || effect === earlier.effect || (effect === "write" && earlier.effect === "destructive")) &&
    (when === undefined || when === earlier.when)
  );
}

/** Each thing that a mask hides, with a test of whether another mask hides it too. */
function hiddenBy({ detect, fields, patterns }: Mask): { label: string; isIn(mask: Mask): boolean }[] {
  const pathOf = (field: string): string => `.${field.split(".").map(foldKey).join(".")}`;
  return [
    ...detect.map((name) => ({
      label: name,
      isIn: (mask: Mask) => mask.detect.includes(name) || (name === "cn_mobile" && mask.detect.includes("phone")),
    })),
    ...fields.map((field) => ({
      label: `the field ${field}`,
      isIn: (mask: Mask) => mask.fields.some((one) => pathOf(field).endsWith(pathOf(one))),
    })),
    ...Object.entries(patterns).map(([kind, source]) => ({
      label: `the pattern ${kind}`,
      isIn: (mask: Mask) => Object.values(mask.patterns).includes(source),
    })),
  ];
}

function lostOfMask(mask: Mask, after: Mask[]): string[] {
  const covering = after.filter(({ capability }) => fitsWildcard(capability, mask.capability));
  const labelsByReaders = new Map<string, string[]>();
  for (const { label, isIn } of hiddenBy(mask)) {
    const hiding = covering.filter(isIn);
    const isNew = (role: string): boolean => !mask.exceptRoles.includes(role);
    if (hiding.some(({ exceptRoles }) => !exceptRoles.some(isNew))) continue;
    const roles = [...new Set(hiding.flatMap(({ exceptRoles }) => exceptRoles.filter(isNew)))];
    const readers = roles.length > 0 ? ` for the role ${roles.join(" or ")}` : "";
    labelsByReaders.set(readers, [...(labelsByReaders.get(readers) ?? []), label]);
  }
  return [...labelsByReaders].map(
    ([readers, labels]) => `${mask.capability} no longer masks ${someOf(labels)}${readers}`,
  );
}
