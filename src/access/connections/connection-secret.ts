import type { PersonalSetting } from "../../adapters/credential-settings.js";
import { createSecret, MASK, type Secret } from "../../adapters/secret.js";

/**
 * A pattern for every spelling of a long token takes tens of milliseconds to compile, for each person and each renewal.
 * So if a token is echoed with escapes, only this many characters at its end are redacted. The token is useless without
 * them.
 */
const SPELLED_CHARS = 96;

/**
 * The secret that one connection sends. It stays the same object when its token is renewed, and it prints as the
 * connection's id. So an upstream session that is keyed by it belongs to one connection, and survives each renewal.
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
    // A call that is under way may still echo the previous token.
    this.#values = [value, ...this.#values.slice(0, 1)];
    const { header = "authorization", prefix = header.toLowerCase() === "authorization" ? "Bearer " : "" } =
      this.setting.type === "personal_key" ? this.setting : {};
    const ends = this.#values.map((one) => one.slice(-SPELLED_CHARS));
    this.#secret = createSecret(ends, { [header.toLowerCase()]: prefix + value });
    return this;
  }

  get headers(): Secret["headers"] {
    return this.#secret.headers;
  }

  get query(): Secret["query"] {
    return this.#secret.query;
  }

  readonly redact = (text: string): string =>
    this.#secret.redact(this.#values.reduce((clean, value) => clean.replaceAll(value, MASK), text));

  rejected(): Promise<string> {
    return this.onRejected(this.#values[0] as string);
  }

  toJSON(): string {
    return this.connectionId;
  }
}
