import type { CodeFlowSetting } from "../credential-settings.js";
import type { HttpClient } from "../http/client.js";

/** Reach as one authorization server's client. A connection keeps it, so that no later discovery can redirect its tokens. */
export interface OauthClient {
  server: {
    issuer: string;
    authorization_endpoint: string;
    token_endpoint: string;
    revocation_endpoint?: string;
    authorization_response_iss_parameter_supported?: boolean;
    id_token_signing_alg_values_supported?: string[];
  };
  id: string;
  redirectUri: string;
  secretInBody: boolean;
  resource?: string;
  scopes: string[];
  /** Present if Reach registered itself. `provenAt` is when the server last showed that it knows the client. */
  registration?: { secret?: string; expiresAt?: number; provenAt: number };
}

export interface OauthContext {
  http: HttpClient;
  setting: CodeFlowSetting;
  /** The configured one. */
  clientSecret: string | undefined;
}

/** Its message holds nothing that a server wrote but a standard error code, since the rest might echo a token. */
export class OauthFailure extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}
