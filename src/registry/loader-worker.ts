import { parentPort, workerData } from "node:worker_threads";
import { Refusal } from "../base/errors.js";
import { loadFiles } from "../declarations/load.js";
import type { LoaderReply } from "./loader.js";

function load(): LoaderReply {
  try {
    return { json: JSON.stringify(loadFiles(workerData.files, workerData.options)) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { reason: error.reason, message: error.message, details: error.details };
  }
}

parentPort?.postMessage(load());
