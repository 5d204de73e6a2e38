import { type ChildProcess, fork } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { weightFile, weightFiles } from "./files.js";
import type { InferenceReply } from "./inference-process.js";
import type { Model } from "./model.js";
import { lowersCase, moduleFiles, POOLING_FILE } from "./recipe.js";

/**
 * Runs model folders in a child process, which is started again if it dies. A thread would not do: ONNX Runtime's
 * addon is not safe in several threads of one process, and a fault in it would take the server down.
 */
export async function openLocalModel(name: string, folders: string[], threads: number, pinned = false): Promise<Model> {
  const id = (
    await Promise.all(folders.map((folder) => (pinned ? fingerprint(weightFile(folder)) : identify(folder))))
  ).join();
  let mainDimensions = 0;
  let child: ChildProcess | undefined;
  let settle: ((reply: InferenceReply) => void) | undefined;

  function start(): ChildProcess {
    const script = createRequire(import.meta.url).resolve("#built/routing/model/inference-process.js");
    const started = fork(script, [String(threads), ...folders], {
      serialization: "advanced",
      execArgv: [],
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const lost = (error: string): void => {
      if (child !== started) return;
      child = undefined;
      settle?.({ error });
    };
    return started
      .on("message", (reply: InferenceReply) => settle?.(reply))
      .on("error", (error) => lost(error.message))
      .on("exit", (code, signal) => lost(`the model's process ended with ${signal ?? code}`));
  }

  async function embed(texts: string[]): Promise<Float32Array[]> {
    const reply = await new Promise<InferenceReply>((resolve) => {
      settle = resolve;
      child ??= start();
      child.send(texts);
    });
    if ("error" in reply) throw new Error(reply.error);
    mainDimensions = reply.mainDimensions;
    return reply.vectors;
  }

  async function close(): Promise<void> {
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  try {
    const [probe] = await embed(["ready"]);
    return {
      name,
      id,
      dimensions: (probe as Float32Array).length,
      mainDimensions,
      batchSize: 2,
      concurrency: 1,
      embed,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Covers every file that shapes the vectors. For a pinned model, the weights decide the others. */
async function identify(folder: string): Promise<string> {
  const modules = [...new Set([POOLING_FILE, ...moduleFiles(folder)])].map((file) => join(folder, file));
  const files = [...(await weightFiles(folder)), ...modules.filter((file) => existsSync(file))];
  return [...(await Promise.all(files.map(fingerprint))), lowersCase(folder)].join();
}

/** Samples the weights, so that a model has one identity wherever it is kept, and a retrained one has another. */
async function fingerprint(path: string): Promise<string> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const hash = createHash("sha256").update(String(size));
    for (let part = 0; part < 64; part++) {
      hash.update((await file.read(Buffer.alloc(4096), 0, 4096, Math.floor((size * part) / 64))).buffer);
    }
    return hash.digest("hex");
  } finally {
    await file.close();
  }
}
