import { createGunzip } from "node:zlib";
import { Refusal } from "../../base/errors.js";
import type { OnChunk } from "../admission/admit.js";
import { type HttpRequest, header } from "../http.js";

const ENVELOPE_HEAD = 5;

/**
 * Decompresses a request here, and not in Connect, so that it is charged for what it expands to. The header is removed,
 * so that Connect decompresses nothing more. Gives `undefined` for a request that is not in gzip.
 */
export function decompress(request: HttpRequest, body: Buffer, onChunk: OnChunk): Promise<Buffer> | undefined {
  const type = header(request, "content-type")?.toLowerCase() ?? "";
  const isStream = type.startsWith("application/connect+");
  const isGrpc = type.startsWith("application/grpc");
  const name = isGrpc ? "grpc-encoding" : isStream ? "connect-content-encoding" : "content-encoding";
  if (header(request, name) !== "gzip") return undefined;
  delete request.headers[name];
  if (!isGrpc && !isStream) return body.length > 0 ? gunzip(body, onChunk).then(Buffer.concat) : undefined;
  if (body[0] !== 1 || body.length <= ENVELOPE_HEAD) return undefined;
  const end = ENVELOPE_HEAD + body.readUInt32BE(1);
  return gunzip(body.subarray(ENVELOPE_HEAD, end), onChunk).then((chunks) => {
    const plain = Buffer.concat([Buffer.alloc(ENVELOPE_HEAD), ...chunks, body.subarray(end)]);
    plain.writeUInt32BE(plain.length - ENVELOPE_HEAD - body.subarray(end).length, 1);
    return plain;
  });
}

async function gunzip(zipped: Buffer, onChunk: OnChunk): Promise<Buffer[]> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of createGunzip({ chunkSize: 64 * 1024 }).end(zipped)) {
      bytes += chunk.length;
      await onChunk(chunk.length, bytes);
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("invalid_request", "The request's body is not valid gzip.");
  }
  return chunks;
}
