import type { PersonalSetting } from "../../adapters/credential-settings.js";
import { createSecret, type Secret } from "../../adapters/secret.js";

/**
 * What one connection sends. It stays the same object when its token is renewed, and is written as the connection's
 * id, so an upstream session that is keyed by it belongs to one connection and outlives each token.
 */
export class ConnectionSecret implements Secret {
  #values: string[] = [];
  #secret = createSecret([], {});

  constructor(
    private readonly connectionId: string,
    private readonly setting: PersonalSetting,
    private readonly onRejected: (value: string) => Promise<string>,
  ) {}

  use(value: string): this {
    if (value === this.#values[0]) return this;
    // A call that is under way may still echo the token before.
    this.#values = [value, ...this.#values.slice(0, 1)];
    const { header = "authorization", prefix = header.toLowerCase() === "authorization" ? "Bearer " : "" } =
      this.setting.type === "personal_key" ? this.setting : {};
    this.#secret = createSecret(this.#values, { [header.toLowerCase()]: prefix + value });
    return this;
  }

  get headers(): Secret["headers"] {
    return this.#secret.headers;
  }

  get query(): Secret["query"] {
    return this.#secret.query;
  }

  readonly redact = (text: string): string => this.#secret.redact(text);

  rejected(): Promise<string> {
    return this.onRejected(this.#values[0] as string);
  }

  toJSON(): string {
    return this.connectionId;
  }
}
