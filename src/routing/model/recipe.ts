import { existsSync, readFileSync } from "node:fs";
import { basename, join, posix } from "node:path";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { type PoolingMode, poolingModes } from "./pooling.js";

export const POOLING_FILE = "1_Pooling/config.json";
const MODULES_FILE = "modules.json";
const PROMPTS_FILE = "config_sentence_transformers.json";
const TRANSFORMER_FILE = "sentence_bert_config.json";
/** The optional files that say how a model is used, apart from those of its modules. */
export const RECIPE_FILES = [MODULES_FILE, PROMPTS_FILE, TRANSFORMER_FILE, POOLING_FILE];

/** A name that one of a model's files gives for another. It cannot lead out of the model's folder. */
export const INNER_PATH = /^\w[\w.-]*(\/\w[\w.-]*)*$/;

const anyObject = z.record(z.string(), z.unknown());
const modulesForm = z.array(z.object({ type: z.string(), path: z.literal("").or(z.string().regex(INNER_PATH)) }));
const promptsForm = z.object({
  prompts: z.record(z.string(), z.string().nullable()).nullish(),
  default_prompt_name: z.string().nullish(),
});
const denseForm = z.object({
  bias: z.boolean().default(true),
  activation_function: z.enum(["torch.nn.modules.activation.Tanh", "torch.nn.modules.linear.Identity"]),
  use_residual: z.literal(false).optional(),
  module_input_name: z.literal("sentence_embedding").optional(),
});

/** What follows the pooling. A Dense module's weights are in `file`, within the model's folder. */
export type Step = { kind: "normalize" } | { kind: "dense"; file: string; bias: boolean; tanh: boolean };

/** How a sentence-transformers folder turns its tokens' states into one vector. */
export interface Recipe {
  pooling: PoolingMode[];
  steps: Step[];
}

export interface Prefixes {
  query: string;
  document: string;
}

function read<Value>(folder: string, file: string, form: z.ZodType<Value>): Value | undefined {
  if (!existsSync(join(folder, file))) return undefined;
  try {
    return form.parse(JSON.parse(readFileSync(join(folder, file), "utf8").replace(/^\uFEFF/, "")));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    throw new Error(
      `its ${file} cannot be used: ${issue ? [issue.path.join("."), issue.message].filter(Boolean).join(": ") : messageOf(error)}`,
    );
  }
}

function modulesOf(folder: string): { kind: string; path: string }[] {
  return (read(folder, MODULES_FILE, modulesForm) ?? []).map(({ type, path }) => ({
    kind: type.startsWith("sentence_transformers.") ? (type.split(".").at(-1) as string) : type,
    path,
  }));
}

/** The files of the modules that a folder lists. */
export function moduleFiles(folder: string): string[] {
  const files: Record<string, string[]> = { Pooling: ["config.json"], Dense: ["config.json", "model.safetensors"] };
  return modulesOf(folder).flatMap(({ kind, path }) => (files[kind] ?? []).map((file) => posix.join(path, file)));
}

/** Throws for a module or an option that Reach cannot run, since leaving it out would give wrong vectors. */
export function readRecipe(folder: string): Recipe {
  const absent = moduleFiles(folder).find((file) => !existsSync(join(folder, file)));
  if (absent) throw new Error(`its ${MODULES_FILE} needs ${absent}, which it lacks`);
  const modules = modulesOf(folder);
  const steps = modules.flatMap(({ kind, path }, index): Step[] => {
    if (kind === ["Transformer", "Pooling"][index]) return [];
    if (index > 1 && kind === "Normalize") return [{ kind: "normalize" }];
    const dense = index > 1 && kind === "Dense" && read(folder, posix.join(path, "config.json"), denseForm);
    if (!dense) throw new Error(`Reach cannot run its ${kind} module; serve it behind routing.endpoint`);
    const tanh = dense.activation_function.endsWith("Tanh");
    return [{ kind: "dense", file: posix.join(path, "model.safetensors"), bias: dense.bias, tanh }];
  });
  // Every vector is normalized in the end.
  while (steps.at(-1)?.kind === "normalize") steps.pop();
  return { pooling: poolingModes(poolingConfig(folder)), steps };
}

function poolingConfig(folder: string): Record<string, unknown> {
  const listed = modulesOf(folder).find(({ kind }) => kind === "Pooling");
  return read(folder, listed ? posix.join(listed.path, "config.json") : POOLING_FILE, anyObject) ?? {};
}

export function lowersCase(folder: string): boolean {
  return read(folder, TRANSFORMER_FILE, anyObject)?.do_lower_case === true;
}

/** Whether the model was trained to pool over a text without its prefix, which Reach does not do. */
export function poolsWithoutPrefix(folder: string): boolean {
  return poolingConfig(folder).include_prompt === false;
}

/** Families that need prefixes, and say so only in their model cards. */
const KNOWN_PREFIXES: [name: RegExp, prefixes: Prefixes][] = [
  [/(^|[^a-z\d])e5-(small|base|large)(?!.*instruct)/i, { query: "query: ", document: "passage: " }],
  [/nomic-embed-text/i, { query: "search_query: ", document: "search_document: " }],
];

/** From the prompts in the model's folder, if it has one, or else from its name. */
export function prefixesOf(name: string, folder: string | undefined): Prefixes {
  const config = folder === undefined ? undefined : read(folder, PROMPTS_FILE, promptsForm);
  const prompts = config?.prompts ?? {};
  const usual = prompts[config?.default_prompt_name ?? ""];
  const query = prompts.query || usual || "";
  const document = prompts.document || prompts.passage || prompts.corpus || usual || "";
  if (query || document) return { query, document };
  return KNOWN_PREFIXES.find(([family]) => family.test(basename(name)))?.[1] ?? { query: "", document: "" };
}
