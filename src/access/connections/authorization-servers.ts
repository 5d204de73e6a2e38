import type { CodeFlowSetting } from "../../adapters/credential-settings.js";
import type { HttpClient } from "../../adapters/http/client.js";
import type { OauthClient, OauthContext } from "../../adapters/oauth-client/client.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import { clientDocument } from "./addresses.js";
import type { Connection, Started, Stored } from "./records.js";

const DAY_MS = 86_400_000;

/** Reach's dealings with the authorization servers of personal credentials. Their libraries load on first use. */
export class AuthorizationServers {
  constructor(
    private readonly http: HttpClient,
    private readonly publicUrl: () => string,
    private readonly records: () => Stored<Connection | Started>[],
  ) {}

  readonly contextOf = async ({ setting, clientSecret }: PersonalCredential): Promise<OauthContext> => ({
    http: this.http,
    setting: setting as CodeFlowSetting,
    clientSecret: await clientSecret?.(),
  });

  /** People share one client registration for as long as it works. If the server forgets it, Reach registers again. */
  readonly findClient = async (credential: PersonalCredential): Promise<OauthClient> => {
    const { findClient } = await import("../../adapters/oauth-client/discovery.js");
    const now = Date.now();
    const provenAt = (client: OauthClient): number => client.registration?.provenAt ?? 0;
    const registered = this.records()
      .flatMap(
        ({ value }) =>
          (value.credential === credential.name && value.binding === credential.binding && value.client) || [],
      )
      .filter((one) => provenAt(one) > now - DAY_MS && (one.registration?.expiresAt ?? Infinity) > now + DAY_MS)
      .sort((a, b) => provenAt(b) - provenAt(a));
    return findClient(await this.contextOf(credential), clientDocument(this.publicUrl()), registered);
  };

  /** Revokes only tokens that were issued to Reach for this connection. A caller's own JWT is left valid. */
  async revoke(credential: PersonalCredential, { client, refreshToken, sent }: Connection): Promise<void> {
    const token = refreshToken ?? (credential.setting.type === "personal_oauth" ? sent?.value : undefined);
    if (!client || token === undefined) return;
    const { revoke } = await import("../../adapters/oauth-client/grants.js");
    await revoke(await this.contextOf(credential), client, token);
  }
}
