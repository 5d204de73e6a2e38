import { CALLBACK_PATH } from "../../access/sign-ins/issuers.js";
import { Refusal } from "../../base/errors.js";
import type { Route } from "../admission/admit.js";
import { send } from "../http.js";
import type { EndpointParts, OauthEndpoints } from "./endpoints.js";
import { OAUTH_PATH, resourceMetadata, serverMetadata } from "./metadata.js";

export type OauthRouteParts = EndpointParts;

const LARGEST_REGISTRATION_BYTES = 16 * 1024;
const PUBLIC = { "access-control-allow-origin": "*" };

/** Reach as an OAuth authorization server. Its library is loaded by the first client that signs in. */
export function oauthRoutes(parts: OauthRouteParts): Route[] {
  let loading: Promise<OauthEndpoints> | undefined;
  function endpoints(): Promise<OauthEndpoints> {
    loading ??= import("./endpoints.js").then(({ createEndpoints }) => createEndpoints(parts));
    return loading;
  }
  const redeem: Route["handle"] = async (request, response) => (await endpoints()).redeem(request, response);

  const routes: Route[] = [
    ...["", "/mcp", "/mcp/"].map(
      (path): Route => ({
        method: "GET",
        path: OAUTH_PATH.resourceMetadata + path,
        handle(request, response) {
          const resourcePath = (request.url as string).slice(OAUTH_PATH.resourceMetadata.length);
          send(response, 200, JSON.stringify(resourceMetadata(parts.publicUrl(request), resourcePath)), PUBLIC);
        },
      }),
    ),
    {
      method: "GET",
      // Clients put the path of a `public_url` that has one after the well-known part.
      path: OAUTH_PATH.serverMetadata + new URL(parts.publicUrl()).pathname.replace(/\/$/, ""),
      handle: (request, response) =>
        send(response, 200, JSON.stringify(serverMetadata(parts.publicUrl(request), parts.signInSettings)), PUBLIC),
    },
    {
      method: "GET",
      path: OAUTH_PATH.authorize,
      handle: async (request, response) => (await endpoints()).authorize(request, response),
    },
    { method: "GET", path: /^\/oauth\/authorize\/[\w-]+$/, handle: redeem },
    { method: "POST", path: OAUTH_PATH.token, body: "stream", handle: redeem },
    { method: "POST", path: OAUTH_PATH.revoke, body: "stream", handle: redeem },
    {
      method: "POST",
      path: OAUTH_PATH.register,
      body: { bytes: LARGEST_REGISTRATION_BYTES },
      async handle(request, response, _, { takeBody }) {
        if (!parts.signInSettings.registration)
          throw new Refusal("not_found", "This server registers no clients: access.sign_in.registration is off.");
        await (await endpoints()).register(request, response, takeBody());
      },
    },
    {
      method: "GET",
      path: CALLBACK_PATH,
      // The console's tab holds the secret that completes the sign-in, so the issuer's answer is passed on to it.
      handle(request, response) {
        const answer = new URLSearchParams((request.url as string).slice(CALLBACK_PATH.length));
        const location = `${parts.publicUrl(request)}/#issuer=${encodeURIComponent(answer.toString())}`;
        send(response, 303, "", { location, "cache-control": "no-store", "referrer-policy": "no-referrer" });
      },
    },
  ];
  return routes.map((route) => ({ ...route, kind: "anonymous" }));
}
