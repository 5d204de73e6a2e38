import type { ClientDocument } from "../../adapters/oauth-client/discovery.js";
import { DEFAULT_TENANT, type Principal } from "../principal.js";
import { ownerIdOf } from "./owner.js";

export const CALLBACK_PATH = "/connections/callback";
export const CLIENT_DOCUMENT_PATH = "/connections/client.json";

/** The link holds no secret and gives no right: the console's page acts only for the person whom it names. */
export function connectUrl(publicUrl: string, principal: Principal, credential: string): string {
  const { operator, tenant } = principal;
  const search = operator && tenant !== DEFAULT_TENANT ? `?${new URLSearchParams({ tenant })}` : "";
  return `${publicUrl}/${search}#/connections?${new URLSearchParams({ connect: credential, for: ownerIdOf(principal) })}`;
}

/** The console submits the answer with its own sign-in, which proves whose browser received it. */
export function returnUrl(publicUrl: string, query: string): string {
  return `${publicUrl}/#/connections?${new URLSearchParams({ answer: query })}`;
}

export function clientDocument(publicUrl: string): ClientDocument {
  return {
    client_id: publicUrl + CLIENT_DOCUMENT_PATH,
    client_name: "Agent-Reach",
    redirect_uris: [publicUrl + CALLBACK_PATH],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}
