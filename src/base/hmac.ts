import { createHmac, hash } from "node:crypto";

const BLOCK_BYTES = 64;
const DIGEST_BYTES = 32;
/** Texts up to this length fit the buffer, at three bytes a character. */
const SHORT_TEXT = 160;

export type Hmac = (text: string, encoding: "base64" | "base64url") => string;

/**
 * HMAC-SHA256 (RFC 2104) under one key. `createHmac` makes a stream and a native object for each text, which costs
 * more than the two hashes themselves, and every call needs two of them.
 */
export function createKeyedHmac(key: Buffer): Hmac {
  const padded = (byte: number, room: number): Buffer => {
    const block = Buffer.alloc(BLOCK_BYTES + room, byte);
    for (const [at, keyByte] of key.subarray(0, BLOCK_BYTES).entries()) block[at] = byte ^ keyByte;
    return block;
  };
  const [inner, outer] = [padded(0x36, 3 * SHORT_TEXT), padded(0x5c, DIGEST_BYTES)];
  return (text, encoding) => {
    if (text.length > SHORT_TEXT || key.length > BLOCK_BYTES)
      return createHmac("sha256", key).update(text).digest(encoding);
    const end = BLOCK_BYTES + inner.write(text, BLOCK_BYTES);
    outer.write(hash("sha256", inner.subarray(0, end), "binary"), BLOCK_BYTES, "binary");
    return hash("sha256", outer, encoding);
  };
}
