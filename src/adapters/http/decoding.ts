import { isUtf8 } from "node:buffer";
import { pipeline, Readable, type Transform } from "node:stream";
import zlib from "node:zlib";
import { messageOf } from "../../base/errors.js";

/** A body that is not what its reply declares. */
export class UndecodableError extends Error {}

/** Some servers put a charset where the coding belongs. */
const NO_CODING = /^(identity|none|binary|utf-?8)?$/;
const MOST_CODINGS = 3;

/** The codings that a Content-Encoding header lists, in the order in which they were applied. */
export function codingsOf(header: string | string[] | undefined): string[] {
  const names = String(header ?? "").split(",");
  return names.map((name) => name.trim().toLowerCase()).filter((name) => !NO_CODING.test(name));
}

/** Decompresses only as fast as the result is read, so a reader that stops at its limit also limits the work. */
export async function* decompressed(source: AsyncIterable<Buffer>, codings: string[]): AsyncGenerator<Buffer> {
  try {
    if (codings.length > MOST_CODINGS) throw new Error("these are too many codings");
    yield* codings.reduceRight(withoutCoding, source);
  } catch (error) {
    throw new UndecodableError(`The provider's answer cannot be read as ${codings.join(", ")}: ${messageOf(error)}.`);
  }
}

/** The whole body, or `undefined` if it expands past `maxBytes`. */
export async function decompress(body: Buffer, codings: string[], maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of decompressed(Readable.from([body]), codings)) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function* withoutCoding(source: AsyncIterable<Buffer>, coding: string): AsyncGenerator<Buffer> {
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  const decompressor = createDecompressor(coding, first.value);
  decompressor.write(first.value);
  // An error reaches the reader through the stream.
  yield* pipeline({ [Symbol.asyncIterator]: () => chunks }, decompressor, () => {});
}

function createDecompressor(coding: string, start: Buffer): Transform {
  if (coding === "gzip" || coding === "x-gzip") return zlib.createGunzip();
  if (coding === "br") return zlib.createBrotliDecompress();
  // Servers send deflate both with zlib's header, whose first byte ends in 8, and without it.
  if (coding === "deflate") return (start[0] ?? 0) % 16 === 8 ? zlib.createInflate() : zlib.createInflateRaw();
  // Node.js has it from 22.15.
  const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Transform };
  if (coding === "zstd" && createZstdDecompress) return createZstdDecompress();
  throw new Error("Reach does not know this coding");
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** The text in the charset that its byte order mark, its media type or its XML declaration gives; else in UTF-8. */
export function decodeText(bytes: Buffer, type: string): string {
  const decoder = decoderOf(bytes, type);
  try {
    // Without `stream`, some releases of Node.js read windows-1252 as Latin-1, and lose such signs as €.
    return decoder === utf8 ? utf8.decode(bytes) : decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch {
    throw new UndecodableError(`The provider's answer is not valid ${decoder.encoding.toUpperCase()}.`);
  }
}

/** Decodes the body of an error. It tolerates wrong bytes, because the status matters more than the exact text. */
export function decodeLoosely(bytes: Buffer, type: string): string {
  try {
    return decodeText(bytes, type);
  } catch {
    return bytes.toString();
  }
}

function decoderOf(bytes: Buffer, type: string): typeof utf8 {
  const label = charsetOf(bytes, type);
  if (label === undefined || /^utf-?8$/i.test(label)) return utf8;
  try {
    const decoder = new TextDecoder(label, { fatal: true });
    // Frameworks declare Latin-1 or ASCII by default, even for UTF-8 text. Real Latin-1 is almost never valid UTF-8.
    return decoder.encoding === "windows-1252" && isUtf8(bytes) ? utf8 : decoder;
  } catch {
    return utf8;
  }
}

function charsetOf(bytes: Buffer, type: string): string | undefined {
  const mark = bytes.length > 1 ? bytes.readUInt16BE() : 0;
  if (mark === 0xfeff) return "utf-16be";
  if (mark === 0xfffe) return "utf-16le";
  if (mark === 0xefbb && bytes[2] === 0xbf) return undefined;
  const declared = /charset\s*=\s*["']?([\w.:-]+)/i.exec(type)?.[1];
  if (declared || bytes[0] !== 0x3c) return declared;
  return /^<\?xml[^>]*encoding=["']([\w.:-]+)/.exec(bytes.toString("latin1", 0, 100))?.[1];
}
