import { createHash, randomUUID } from "node:crypto";
import { createWriteStream, existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../../base/errors.js";
import type { RoutingSettings } from "../settings.js";

export type OnDownload = (progress: { file: string; done: number; total: number }) => void;

export interface DownloadOptions {
  onDownload?: OnDownload;
  signal?: AbortSignal;
}

interface HubModel {
  name: string;
  revision: string;
  /** SHA-256 by file. */
  digests?: Record<string, string>;
}

/** In order of preference. */
const WEIGHT_FILES = ["model.onnx", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.safetensors"];
const REQUIRED_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json"];
export const POOLING_FILE = "1_Pooling/config.json";
const ABANDONED_MS = 600_000;

const DEFAULT_MODEL: HubModel = {
  name: "ibm-granite/granite-embedding-107m-multilingual",
  revision: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
  digests: {
    "config.json": "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf",
    "tokenizer.json": "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78",
    "tokenizer_config.json": "740c9d63e16f34a7915b4c2be299db105d1fd2e6753f2a981769a353f8902280",
    [POOLING_FILE]: "7fae3727656cff4a760964a58f1e4b31695c97c75d2e26346df32a87d494bbca",
    "model.safetensors": "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
  },
};

/** Gives the default model a second opinion on English, where it gains most. */
const ENGLISH_MODEL: HubModel = {
  name: "sentence-transformers/all-MiniLM-L6-v2",
  revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
  digests: {
    "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    "tokenizer_config.json": "acb92769e8195aabd29b7b2137a9e6d6e25c476a4f15aa4355c233426c61576b",
    [POOLING_FILE]: "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23",
    "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
  },
};

/** The folder of the model that the settings name, then any for English alone; downloaded first if need be. */
export async function modelFolders(settings: RoutingSettings, options: DownloadOptions = {}): Promise<string[]> {
  const { model } = settings;
  const obtain = (hubModel: HubModel): Promise<string> => download(hubModel, settings, options);
  if (model === "default") return [await obtain(DEFAULT_MODEL), await obtain(ENGLISH_MODEL)];
  if (model === DEFAULT_MODEL.name) return [await obtain(DEFAULT_MODEL)];
  if (existsSync(model)) return [resolve(model)];
  if (/^\w[\w.-]*\/\w[\w.-]*$/.test(model)) return [await obtain({ name: model, revision: "main" })];
  throw new UserError(`The model "${model}" is neither a folder nor a hub name such as ${DEFAULT_MODEL.name}.`);
}

export const DEFAULT_NAME = [DEFAULT_MODEL, ENGLISH_MODEL].map(({ name }) => basename(name)).join("+");

export function cacheFolder(settings: RoutingSettings): string {
  const { REACH_MODEL_CACHE, XDG_CACHE_HOME } = process.env;
  const perUser = join(XDG_CACHE_HOME || join(homedir(), ".cache"), "agent-reach", "models");
  return resolve(settings.cache_dir ?? (REACH_MODEL_CACHE || perUser));
}

/** The weights come last, so a folder that has them is complete. */
async function download(model: HubModel, settings: RoutingSettings, options: DownloadOptions): Promise<string> {
  const folder = join(cacheFolder(settings), `${model.name.replace("/", "--")}@${model.revision.slice(0, 12)}`);
  const has = (file: string): boolean => existsSync(join(folder, file));
  const weights = WEIGHT_FILES.filter((file) => !model.digests || file in model.digests);
  if (REQUIRED_FILES.every(has) && weights.some(has)) return folder;

  const hub = (settings.hub_url ?? (process.env.HF_ENDPOINT || "https://huggingface.co")).replace(/\/+$/, "");
  const { EnvHttpProxyAgent, fetch } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent({ headersTimeout: 120_000, bodyTimeout: 120_000 });
  const obtain = async (file: string): Promise<boolean> => {
    if (has(file)) return true;
    const url = `${hub}/${model.name}/resolve/${model.revision}/${file}`;
    const response = await fetch(url, { dispatcher, signal: options.signal });
    if (!response.ok || !response.body) {
      await response.body?.cancel();
      if (response.status === 404 && !model.digests && !REQUIRED_FILES.includes(file)) return false;
      throw new Error(`HTTP ${response.status} for ${file}`);
    }
    const total = Number(response.headers.get("content-length"));
    await save(response.body, join(folder, file), model.digests?.[file], (done) =>
      options.onDownload?.({ file: `${basename(model.name)}/${file}`, done, total: Math.max(total, done) }),
    );
    return true;
  };
  try {
    for (const file of [...REQUIRED_FILES, POOLING_FILE]) await obtain(file);
    for (const file of weights) if (await obtain(file)) return folder;
    throw new Error(`it has none of ${weights.join(", ")}`);
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    throw new UserError(
      `Cannot download ${model.name} from ${new URL(hub).origin}: ${cause}. Set HF_ENDPOINT to a mirror, HTTPS_PROXY to a proxy, or REACH_MODEL to a model folder.`,
    );
  } finally {
    await dispatcher.destroy();
  }
}

/** A file appears only whole and checked, so interrupted and simultaneous downloads do no harm. */
export async function save(
  body: AsyncIterable<Uint8Array> | Uint8Array[],
  target: string,
  digest?: string,
  onProgress?: (bytes: number) => void,
): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  await removeAbandoned(dirname(target));
  const partial = `${target}.${randomUUID()}.partial`;
  const hash = createHash("sha256");
  async function* measured(): AsyncIterable<Uint8Array> {
    let bytes = 0;
    for await (const chunk of body) {
      hash.update(chunk);
      bytes += chunk.length;
      onProgress?.(bytes);
      yield chunk;
    }
  }
  try {
    await pipeline(measured, createWriteStream(partial, { flush: true }));
    if (digest && hash.digest("hex") !== digest) throw new Error("a file differs from the published one");
    await rename(partial, target);
  } finally {
    await rm(partial, { force: true });
  }
}

async function removeAbandoned(folder: string): Promise<void> {
  for (const name of await readdir(folder)) {
    if (!name.endsWith(".partial")) continue;
    const file = await stat(join(folder, name)).catch(() => undefined);
    if (file && Date.now() - file.mtimeMs > ABANDONED_MS) await rm(join(folder, name), { force: true });
  }
}

export function weightFile(folder: string): string {
  const file = WEIGHT_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
  if (!file) throw new UserError(`${folder} is not a model folder: it holds none of ${WEIGHT_FILES.join(", ")}.`);
  return file;
}
