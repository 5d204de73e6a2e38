import { maskerFor } from "../../access/masks/masks.js";
import type { Rights } from "../../access/rights.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { MaskRequest } from "../../routing/types.js";
import { aliasesOf } from "../receipts/secrets.js";

/** An embedding service is a reader with no roles. No capability has been chosen yet, so every mask applies. */
export function createRequestMask(rights: Pick<Rights, "policy">, catalogue: Pick<Catalogue, "list">): MaskRequest {
  return (tenant, intent, params) => {
    const policy = rights.policy(tenant);
    const masker = maskerFor(policy, []);
    if (!masker) return intent;
    if (!params || !policy.masks?.some(({ fields }) => fields.length > 0)) return masker.text(intent);
    return masker.payload({ intent, params }, { aliases: aliasesOf(catalogue.list(tenant), policy) }).intent ?? "";
  };
}
