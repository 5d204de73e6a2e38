import { CALLBACK_PATH, CLIENT_DOCUMENT_PATH, clientDocument, returnUrl } from "../access/connections/addresses.js";
import type { Route } from "./admission/admit.js";
import { send } from "./http.js";

/** What upstreams' authorization servers need of Reach. Neither route stores or reads anything. */
export function connectionRoutes({ publicUrl }: { publicUrl: () => string }): Route[] {
  return [
    {
      method: "GET",
      path: CALLBACK_PATH,
      kind: "anonymous",
      handle(request, response) {
        const location = returnUrl(publicUrl(), new URL(request.url ?? "", "http://reach").search.slice(1));
        send(response, 303, "", { location, "cache-control": "no-store", "referrer-policy": "no-referrer" });
      },
    },
    {
      method: "GET",
      path: CLIENT_DOCUMENT_PATH,
      kind: "anonymous",
      handle: (_, response) => send(response, 200, JSON.stringify(clientDocument(publicUrl()))),
    },
  ];
}
