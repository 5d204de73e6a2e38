import { messageOf, Refusal } from "../../base/errors.js";
import type { Vectors } from "../vectors.js";
import { connectToFile } from "./file-client.js";

/** The Vectors of a single server. The file opens on first use, so trouble with it never stops calls by name. */
export async function openSqliteVectors(file: string): Promise<Vectors> {
  const disk = connectToFile("vectors", file);
  return {
    get: (space, hashes) => disk.call("get", space, hashes).catch(unavailable),
    put: (space, vectors) => disk.call("put", space, vectors).catch(unavailable),
    list: (space) => disk.call("list", space).catch(unavailable),
    delete: (space, hashes) => disk.call("delete", space, hashes).catch(unavailable),
    erase: (tenant, hashes) => disk.call("erase", tenant, hashes).catch(unavailable),
    collectRetired: (inUse, keepMs) => disk.call("collectRetired", inUse, keepMs).catch(unavailable),
    close: () => disk.close(),
  };
}

function unavailable(cause: unknown): never {
  throw new Refusal(
    "index_unavailable",
    `The stored vectors cannot be used: ${messageOf(cause)}. Check the disk of the data folder, then try again.`,
    { retryAfterMs: 1000 },
    { cause },
  );
}
