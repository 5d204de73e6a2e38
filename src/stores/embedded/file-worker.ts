import { parentPort } from "node:worker_threads";
import { messageOf } from "../../base/errors.js";
import { DirectoryFile } from "./directory-file.js";
import { VectorsFile } from "./vectors-file.js";

const KINDS = { directory: DirectoryFile, vectors: VectorsFile };

export type Files = { [Kind in keyof typeof KINDS]: InstanceType<(typeof KINDS)[Kind]> };

export interface FileRequest {
  id: number;
  handle: number;
  kind: keyof Files;
  path: string;
  method: string;
  args: unknown[];
}

export type FileReply = { id: number; value: unknown } | { id: number; failure: string };

const files = new Map<number, object>();

// A file opens on first use, so that a worker which replaces a dead one needs no setting up.
function serve({ handle, kind, path, method, args }: FileRequest): unknown {
  if (method === "close" && !files.has(handle)) return undefined;
  const file = files.get(handle) ?? new KINDS[kind](path);
  if (method === "close") files.delete(handle);
  else files.set(handle, file);
  return Reflect.apply(Reflect.get(file, method), file, args);
}

parentPort?.on("message", (request: FileRequest) => {
  let reply: FileReply;
  try {
    reply = { id: request.id, value: serve(request) };
  } catch (error) {
    reply = { id: request.id, failure: messageOf(error) };
  }
  parentPort?.postMessage(reply);
});
