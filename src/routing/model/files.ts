import { createHash, randomUUID } from "node:crypto";
import { createWriteStream, existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, posix, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../../base/errors.js";
import type { RoutingSettings } from "../settings.js";
import { externalDataOf } from "./external-data.js";
import { hubOf } from "./hub.js";
import { moduleFiles, POOLING_FILE, RECIPE_FILES } from "./recipe.js";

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
/** Written last, in the folder of a model that is not pinned. */
const COMPLETE_FILE = ".complete";
const ABANDONED_MS = 600_000;
const TOKEN_NEEDED =
  "Check the name. A gated or private model needs a token: HF_TOKEN for the hub, or routing.hub_token_env for a mirror.";
const TOKEN_REFUSED = "Check the name, that the token is valid, and that its account may use the model.";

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

/** A second model that is used beside the default one for English texts, where a second model helps most. */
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

/** Whether the settings name a model whose every file is known by its digest. */
export function isPinned({ model }: RoutingSettings): boolean {
  return model === "default" || model === DEFAULT_MODEL.name;
}

export const DEFAULT_NAME = [DEFAULT_MODEL, ENGLISH_MODEL].map(({ name }) => basename(name)).join("+");

export function cacheFolder(settings: RoutingSettings): string {
  const { REACH_MODEL_CACHE, XDG_CACHE_HOME } = process.env;
  const perUser = join(XDG_CACHE_HOME || join(homedir(), ".cache"), "agent-reach", "models");
  return resolve(settings.cache_dir ?? (REACH_MODEL_CACHE || perUser));
}

async function download(model: HubModel, settings: RoutingSettings, options: DownloadOptions): Promise<string> {
  const folder = join(cacheFolder(settings), `${model.name.replace("/", "--")}@${model.revision.slice(0, 12)}`);
  const has = (file: string): boolean => existsSync(join(folder, file));
  const pinned = model.digests && Object.keys(model.digests);
  if ((pinned ?? [COMPLETE_FILE, ...REQUIRED_FILES]).every(has) && WEIGHT_FILES.some(has)) return folder;

  const hub = hubOf(settings);
  // A pinned model is public, and an expired token would only get it refused. fetch drops it at a redirect elsewhere.
  const token = pinned && !settings.hub_token_env ? undefined : hub.token;
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const { fetch } = await import("../../base/undici.js");
  const { createDispatcher } = await import("../../base/outbound/dispatcher.js");
  const dispatcher = createDispatcher({ headersTimeout: 120_000, bodyTimeout: 120_000 });
  let advice = "Set HF_ENDPOINT to a mirror, HTTPS_PROXY to a proxy, or REACH_MODEL to a model folder.";

  async function obtain(file: string, { optional = false } = {}): Promise<boolean> {
    if (has(file)) return true;
    const url = `${hub.url}/${model.name}/resolve/${model.revision}/${file}`;
    const response = await fetch(url, { dispatcher, headers, signal: options.signal });
    if (!response.ok || !response.body) {
      await response.body?.cancel();
      if (response.status === 404 && optional) return false;
      if (!pinned && [401, 403].includes(response.status)) advice = token ? TOKEN_REFUSED : TOKEN_NEEDED;
      throw new Error(`HTTP ${response.status} for ${file}`);
    }
    const total = Number(response.headers.get("content-length"));
    await save(response.body, join(folder, file), model.digests?.[file], (done) =>
      options.onDownload?.({ file: `${basename(model.name)}/${file}`, done, total: Math.max(total, done) }),
    );
    return true;
  }

  async function obtainUnpinned(): Promise<void> {
    for (const file of RECIPE_FILES) await obtain(file, { optional: true });
    for (const file of moduleFiles(folder)) await obtain(file, { optional: true });
    for (const file of [...WEIGHT_FILES.filter(has), ...WEIGHT_FILES]) {
      if (!(await obtain(file, { optional: true }))) continue;
      for (const data of await externalDataOf(join(folder, file))) await obtain(posix.join(posix.dirname(file), data));
      return save([], join(folder, COMPLETE_FILE));
    }
    throw new Error(`it has none of ${WEIGHT_FILES.join(", ")}`);
  }

  try {
    for (const file of pinned ?? REQUIRED_FILES) await obtain(file);
    if (!pinned) await obtainUnpinned();
    return folder;
  } catch (error) {
    // A cache that an earlier release filled lacks the mark, and may be read-only or have no network.
    const usable = !pinned && REQUIRED_FILES.every(has) && (await weightFiles(folder).catch(() => undefined));
    if (usable) return folder;
    const cause = messageOf((error as Error).cause ?? error);
    throw new UserError(`Cannot download ${model.name} from ${new URL(hub.url).origin}: ${cause}. ${advice}`);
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

/** The weight file, and the files that it keeps its data in. Rejects if one is missing. */
export async function weightFiles(folder: string): Promise<string[]> {
  const file = weightFile(folder);
  const data = (await externalDataOf(file)).map((name) => join(dirname(file), name));
  const absent = data.find((path) => !existsSync(path));
  if (absent) throw new Error(`${basename(file)} keeps its weights in ${absent}, which does not exist`);
  return [file, ...data];
}
