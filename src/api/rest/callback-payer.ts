import { LRUCache } from "lru-cache";
import { callOfToken } from "../../calls/delivery/callbacks.js";
import type { Payer } from "../../calls/intake/admission.js";
import type { Domain } from "../domain.js";
import { type HttpRequest, header } from "../http.js";

/** A callback is charged to the provider of its token's call. That is remembered, since finding it reads the Ledger. */
export function createCallbackPayer(domain: Domain): (request: HttpRequest) => Promise<Payer> {
  const payers = new LRUCache<string, Promise<Payer>>({ max: 10_000 });
  return (request) => {
    const token = header(request, "authorization")?.replace(/^bearer +/i, "") ?? "";
    let payer = payers.get(token);
    if (!payer) {
      payer = callOfToken(domain, token).then(({ call }) => ({
        tenant: call.tenant,
        agent: call.plan?.provider ?? "",
      }));
      payers.set(token, payer);
      payer.catch(() => payers.delete(token));
    }
    return payer;
  };
}
