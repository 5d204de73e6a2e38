import { LRUCache } from "lru-cache";
import { callOfToken, type HeldCallParts } from "../../calls/delivery/callbacks.js";
import type { Payer } from "../../calls/intake/admission.js";
import { type HttpRequest, header } from "../http.js";

export type CallbackPayerParts = HeldCallParts;

/** A callback is charged to the provider of its token's call. That is remembered, since finding it reads the Ledger. */
export function createCallbackPayer(parts: CallbackPayerParts): (request: HttpRequest) => Promise<Payer> {
  const payers = new LRUCache<string, Promise<Payer>>({ max: 10_000 });
  return (request) => {
    const token = header(request, "authorization")?.replace(/^bearer +/i, "") ?? "";
    let payer = payers.get(token);
    if (!payer) {
      payer = callOfToken(parts, token).then(({ call }) => ({
        tenant: call.tenant,
        agent: call.plan?.provider ?? "",
      }));
      payers.set(token, payer);
      payer.catch(() => payers.delete(token));
    }
    return payer;
  };
}
