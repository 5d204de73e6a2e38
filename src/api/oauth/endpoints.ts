import { LRUCache } from "lru-cache";
import { errors, type Provider } from "oidc-provider";
import { type HttpRequest, type HttpResponse, send } from "../http.js";
import { newClientId, registeredClient } from "./clients.js";
import { GRANT_TYPES, OAUTH_PATH, SCOPE } from "./metadata.js";
import { createProvider, type ProviderParts } from "./provider.js";

export interface EndpointParts extends ProviderParts {
  publicUrl: (request?: HttpRequest) => string;
}

export interface OauthEndpoints {
  authorize(request: HttpRequest, response: HttpResponse): Promise<void>;
  /** For the requests that present a decision, a code or a token. */
  redeem(request: HttpRequest, response: HttpResponse): Promise<void>;
  register(request: HttpRequest, response: HttpResponse, body: Buffer): Promise<void>;
}

/** All that is read of a request for authorization. Clients ask for scopes and prompts that have no meaning here. */
const TAKEN_PARAMS = /^(client_id|redirect_uri|response_type|state|resource|code_challenge(_method)?)$/;

export function createEndpoints(parts: EndpointParts): OauthEndpoints {
  // Without `public_url` the server has each address by which it is reached.
  const providers = new LRUCache<string, Provider>({ max: 8, memoMethod: (url) => createProvider(parts, url) });
  const providerOf = (request: HttpRequest): Provider => providers.memo(parts.publicUrl(request));

  async function handOver(request: HttpRequest, response: HttpResponse): Promise<void> {
    const provider = providerOf(request);
    // The library takes its cookies' path and `Secure` flag from these.
    const { host, protocol, pathname } = new URL(provider.issuer);
    Object.assign(request.headers, { "x-forwarded-host": host, "x-forwarded-proto": protocol.slice(0, -1) });
    Object.assign(request, { baseUrl: pathname.replace(/\/$/, "") });
    response.setHeader("x-content-type-options", "nosniff");
    response.setHeader("referrer-policy", "no-referrer");
    await provider.callback()(request, response);
  }

  return {
    authorize(request, response) {
      const given = new URLSearchParams((request.url as string).slice(OAUTH_PATH.authorize.length));
      const taken = [...given].filter(([name]) => TAKEN_PARAMS.test(name));
      request.url = `${OAUTH_PATH.authorize}?${new URLSearchParams([...taken, ["scope", SCOPE]])}`;
      return handOver(request, response);
    },

    async redeem(request, response) {
      await parts.clientTokens.catchUp();
      return handOver(request, response);
    },

    async register(request, response, body) {
      const answer = (status: number, value: object): void =>
        send(response, status, JSON.stringify(value), { "cache-control": "no-store" });
      try {
        const client = registeredClient(parts.keys, newClientId(JSON.parse(body.toString())));
        await providerOf(request).Client.validate(client as NonNullable<typeof client>);
        const issuedAt = Math.floor(Date.now() / 1000);
        answer(201, { ...client, client_id_issued_at: issuedAt, grant_types: GRANT_TYPES, response_types: ["code"] });
      } catch (thrown) {
        const error = thrown instanceof SyntaxError ? new errors.InvalidClientMetadata("the body is not JSON") : thrown;
        if (!(error instanceof errors.OIDCProviderError)) throw error;
        answer(400, { error: error.error, error_description: error.error_description });
      }
    },
  };
}
