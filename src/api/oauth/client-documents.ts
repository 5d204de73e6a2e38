import { errors } from "oidc-provider";
import type { HttpClient } from "../../adapters/http/client.js";
import { readDescription } from "./clients.js";

const LARGEST_DOCUMENT_BYTES = 16 * 1024;

/** Reads a client ID metadata document through the address guard, and gives the library what Reach takes of it. */
export async function fetchClientDocument(
  http: HttpClient,
  hosts: string[],
  url: string,
  signal: AbortSignal,
): Promise<Response> {
  const { origin, pathname, search } = new URL(url);
  const reply = await http.send({
    url: origin,
    hosts,
    method: "GET",
    path: pathname + search,
    headers: ["accept", "application/json"],
    body: undefined,
    maxBytes: LARGEST_DOCUMENT_BYTES,
    signal,
  });
  if (reply.kind === "broken") throw new errors.InvalidClient(`${origin} gave no answer`);
  if (reply.status !== 200 || !reply.body) throw new errors.InvalidClient(`${origin} gave no document`);
  const document = JSON.parse(new TextDecoder().decode(reply.body));
  // A client that prefers to prove itself with a key may list `none` as well.
  const mayBePublic = [document.token_endpoint_auth_methods_supported].flat().includes("none");
  const taken = readDescription(mayBePublic ? { ...document, token_endpoint_auth_method: "none" } : document);
  const headers = { "cache-control": String(reply.headers["cache-control"] ?? "") };
  return Response.json({ ...taken, client_id: document.client_id }, { headers });
}
