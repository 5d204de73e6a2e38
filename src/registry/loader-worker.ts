import { parentPort } from "node:worker_threads";
import { Refusal } from "../base/errors.js";
import { type LoadOptions, loadFiles } from "../declarations/load.js";
import type { SourceFile } from "../declarations/types.js";
import type { LoaderMessage } from "./loader.js";

const PIECE_CHARACTERS = 512 * 1024;
const PROGRESS_EVERY_MS = 200;

const post = (message: LoaderMessage): void => parentPort?.postMessage(message);

let postedAt = performance.now();
function onProgress(read: number): void {
  if (performance.now() - postedAt < PROGRESS_EVERY_MS) return;
  postedAt = performance.now();
  post({ read });
}

parentPort?.on("message", ({ files, options }: { files: SourceFile[]; options: LoadOptions }) => {
  try {
    const { declarations, ...rest } = loadFiles(files, { ...options, onProgress });
    let piece = "";
    for (const [at, declaration] of declarations.entries()) {
      piece += `${piece && ","}${JSON.stringify(declaration)}`;
      if (piece.length < PIECE_CHARACTERS && at < declarations.length - 1) continue;
      post({ declarationsJson: `[${piece}]` });
      piece = "";
    }
    post({ done: true, ...rest });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    post({ reason: error.reason, message: error.message, details: error.details });
  }
});
