import { createCipheriv, createDecipheriv, hash, hkdfSync, randomBytes } from "node:crypto";

export const LEAST_SECRET_KEY_CHARS = 32;

const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;

/** A sealed value is the text `sealed KEY_ID DIGEST DATA`. No JSON text starts in that way. */
export interface Sealed {
  keyId: string;
  /** A digest of the content, so that a replica without the key can tell whether its copy is still current. */
  digest: string;
  data: string;
}

/** `undefined` for a value in the clear. */
export function parseSealed(value: string): Sealed | undefined {
  const [mark, keyId = "", digest = "", data = ""] = value.split(" ", 4);
  return mark === "sealed" ? { keyId, digest, data } : undefined;
}

/** The digest reveals nothing, because every sealed record holds a long random key or token. */
export function digestOf(content: string): string {
  return hash("sha256", content, "base64url").slice(0, 22);
}

/** A key from outside the Directory, with which its secrets are sealed. */
export class SecretKey {
  /** Names the key in sealed values and in messages. */
  readonly id: string;
  readonly #key: Buffer;

  constructor(readonly text: string) {
    const derive = (use: string, bytes: number): Buffer =>
      Buffer.from(hkdfSync("sha256", text, "agent-reach", use, bytes));
    this.id = derive("id", 4).toString("hex");
    this.#key = derive("seal", 32);
  }

  /** The result opens only under the same `name`, so records cannot be swapped. */
  seal(name: string, content: string): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key, iv).setAAD(Buffer.from(name));
    const data = Buffer.concat([iv, cipher.update(content), cipher.final(), cipher.getAuthTag()]);
    return `sealed ${this.id} ${digestOf(content)} ${data.toString("base64")}`;
  }

  /** `undefined` if the value is damaged, or was not sealed by this key under this name. */
  open(name: string, { data }: Sealed): string | undefined {
    const bytes = Buffer.from(data, "base64");
    try {
      const decipher = createDecipheriv(CIPHER, this.#key, bytes.subarray(0, IV_BYTES), { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(name)).setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }
}
