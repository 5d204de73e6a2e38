import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadEncoder } from "../../src/routing/model/encoder.js";
import { modelFolders } from "../../src/routing/model/files.js";
import { hubOf } from "../../src/routing/model/hub.js";
import { openModel } from "../../src/routing/model/open-model.js";
import { prefixesOf } from "../../src/routing/model/recipe.js";
import { routingSettings } from "../../src/routing/settings.js";
import { listen, newFolder } from "./support.js";
import { bytesOf, denseWeights, type Files, lookupGraph, TINY_MODEL, writeModel } from "./tiny-model.js";

const pooling = (config: object): Files => ({ "1_Pooling/config.json": config });
const modules = (...kinds: string[]): Files => ({
  ...pooling({ pooling_mode: "mean" }),
  "modules.json": ["Transformer", "Pooling", ...kinds].map((kind, index) => ({
    type: `sentence_transformers.models.${kind}`,
    path: index === 0 ? "" : `${index}_${kind}`,
  })),
});
const dense = (index: number, activation: string): Files => ({
  [`${index}_Dense/config.json`]: { bias: true, activation_function: `torch.nn.modules.${activation}` },
  [`${index}_Dense/model.safetensors`]: denseWeights([0.3, 0, 0, -0.3, 0.3, 0.3], [0, 0.1, -0.5]),
});
const PROJECTED = { ...modules("Dense", "Normalize"), ...dense(2, "activation.Tanh") };
const PROJECTION = [0.2, -0.7, 0.5].map(Math.tanh);

async function expectVector(folder: string, text: string, direction: number[]): Promise<void> {
  const vector = await (await loadEncoder(folder, 1))(text);
  expect([...vector]).toEqual(direction.map((value) => expect.closeTo(value / Math.hypot(...direction), 5)));
}

async function open(files: Files) {
  const model = await openModel(routingSettings.parse({ model: writeModel(files), cache_dir: newFolder() }));
  onTestFinished(() => model.close());
  return model;
}

test.each<[string, Files, number[]]>([
  ["no pooling file", {}, [2, 8]],
  ["cls", pooling({ pooling_mode: "cls" }), [3, 0]],
  ["the flag for cls", pooling({ pooling_mode_cls_token: true, pooling_mode_mean_tokens: false }), [3, 0]],
  ["lasttoken", pooling({ pooling_mode: "lasttoken" }), [-1, 2]],
  ["the flag for lasttoken", pooling({ pooling_mode_lasttoken: true }), [-1, 2]],
  ["max", pooling({ pooling_mode: "max" }), [3, 6]],
  ["weightedmean", pooling({ pooling_mode: "weightedmean" }), [0, 18]],
  ["two modes", pooling({ pooling_mode: ["mean", "cls"] }), [2 / 3, 8 / 3, 3, 0]],
  [
    "two flags",
    pooling({ pooling_mode_mean_sqrt_len_tokens: true, pooling_mode_max_tokens: true }),
    [3, 6, 2 / 3 ** 0.5, 8 / 3 ** 0.5],
  ],
  ["a Dense module", PROJECTED, PROJECTION],
  [
    "a Dense module after Normalize",
    { ...modules("Normalize", "Dense"), ...dense(3, "linear.Identity") },
    [0.3 / 17 ** 0.5, 0.1 - 1.2 / 17 ** 0.5, 1.5 / 17 ** 0.5 - 0.5],
  ],
  ["a graph that takes positions", { "onnx/model.onnx": lookupGraph({ input: "position_ids" }) }, [4, 7]],
])("a folder with %s gives the vector that it describes", async (_, files, direction) => {
  await expectVector(writeModel({ ...TINY_MODEL, ...files }), "a b c", direction);
});

test("a model that asks for lower case gets it", async () => {
  await expectVector(writeModel({ ...TINY_MODEL, "sentence_bert_config.json": { do_lower_case: true } }), "A", [1, 0]);
});

const { "onnx/model.onnx_data": _data, ...WITHOUT_DATA } = TINY_MODEL;

test.each<[Files, string]>([
  [{ ...TINY_MODEL, ...pooling({ pooling_mode: "median" }) }, 'pools by "median"'],
  [{ ...TINY_MODEL, ...modules("LSTM") }, "cannot run its LSTM module"],
  [{ ...TINY_MODEL, ...modules("Dense") }, "needs 2_Dense/config.json"],
  [{ ...TINY_MODEL, ...modules("Dense"), ...dense(2, "activation.GELU") }, "activation_function"],
  [{ ...TINY_MODEL, "onnx/model.onnx": lookupGraph({ output: "logits" }) }, "no embedding model"],
  [{ ...TINY_MODEL, "onnx/model.onnx": lookupGraph({ input: "task_id" }) }, "asks for task_id"],
  [WITHOUT_DATA, "model.onnx_data, which does not exist"],
  [
    {
      ...TINY_MODEL,
      ...pooling({ include_prompt: false }),
      "config_sentence_transformers.json": { prompts: { query: "q: " } },
    },
    "leaves its prefix out of the pooling",
  ],
])("a folder that cannot be run rightly is refused with the cause (%#)", async (files, cause) => {
  await expect(open(files)).rejects.toThrow(cause);
});

test("the same weights with other data, pooling or prompts are another model", async () => {
  const variants = [
    {},
    {},
    pooling({ pooling_mode: "cls" }),
    { "onnx/model.onnx_data": new Uint8Array(Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8).buffer) },
    { "config_sentence_transformers.json": { prompts: { document: "d: " } } },
  ];
  const ids = await Promise.all(variants.map(async (files) => (await open({ ...TINY_MODEL, ...files })).id));
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3, 4]);
});

test("the default model keeps the id under which release 0.1.0 stored its vectors", async () => {
  const model = await openModel(routingSettings.parse({}));
  await model.close();
  expect(model.id).toBe("d3c5e67985d562ee");
});

test("prefixes come from the model's prompts before its name", () => {
  const of = (config: object) => prefixesOf("e5-small", writeModel({ "config_sentence_transformers.json": config }));
  expect(of({ prompts: { query: "Find: ", document: "" } })).toEqual({ query: "Find: ", document: "" });
  expect(of({ prompts: { sts: "S: " }, default_prompt_name: "sts" })).toEqual({ query: "S: ", document: "S: " });
  expect(of({ prompts: {}, default_prompt_name: null })).toEqual({ query: "query: ", document: "passage: " });
});

/** A hub that asks for a token, and sends each download on to another origin. */
async function gatedHub(files: Files) {
  const tokens = { hub: new Set<unknown>(), storage: new Set<unknown>() };
  const storage = await listen((request, response) => {
    tokens.storage.add(request.headers.authorization);
    response.end(bytesOf(files[request.url?.slice(1) ?? ""] ?? {}));
  });
  const hub_url = await listen((request, response) => {
    tokens.hub.add(request.headers.authorization);
    const file = request.url?.split("/resolve/main/")[1] ?? "";
    if (request.headers.authorization !== "Bearer right") response.writeHead(401).end();
    else response.writeHead(files[file] ? 302 : 404, { location: `${storage}/${file}` }).end();
  });
  vi.stubEnv("HF_TOKEN", "right");
  onTestFinished(() => void vi.unstubAllEnvs());
  const settings = { hub_url, cache_dir: newFolder(), model: "acme/tiny" };
  const download = (more: object = { hub_token_env: "HF_TOKEN" }) =>
    modelFolders(routingSettings.parse({ ...settings, ...more }));
  return { tokens, settings, download };
}

test("a gated model comes with its modules and data, and its token reaches only the hub that was named for it", async () => {
  const { tokens, download } = await gatedHub({ ...TINY_MODEL, ...PROJECTED });
  await expect(download({})).rejects.toThrow(/HTTP 401 .* routing\.hub_token_env/);
  expect(tokens.hub).toEqual(new Set([undefined]));
  const [folder = ""] = await download();
  await expectVector(folder, "a b c", PROJECTION);
  expect(tokens.storage).toEqual(new Set([undefined]));
  tokens.hub.clear();
  await download();
  expect(tokens.hub.size).toBe(0);
});

test("HF_TOKEN is for the Hugging Face hub alone, and is never quoted", () => {
  const tokenWith = (env: object) => hubOf(routingSettings.parse({}), { HF_TOKEN: "hf_a\n", ...env }).token;
  expect(tokenWith({})).toBe("hf_a");
  for (const HF_ENDPOINT of ["https://mirror.example", "http://huggingface.co", "https://huggingface.co.example"])
    expect(tokenWith({ HF_ENDPOINT })).toBeUndefined();
  expect(() => tokenWith({ HF_TOKEN: "hf_a\nb" })).toThrow(/^HF_TOKEN must be one word of ASCII\.$/);
});

test("a folder that an earlier release downloaded is completed, or used as it is while the hub refuses", async () => {
  const { settings, download } = await gatedHub({ ...TINY_MODEL, ...PROJECTED });
  const folder = writeModel(TINY_MODEL, join(settings.cache_dir, "acme--tiny@main"));
  expect(await download({})).toEqual([folder]);
  await download();
  await expectVector(folder, "a b c", PROJECTION);
});

test.each<[Files, string]>([
  [{ "onnx/model.onnx": lookupGraph({ data: "../../outside" }) }, "not beside its graph"],
  [{ "modules.json": [{ type: "sentence_transformers.models.Dense", path: "../outside" }] }, "modules.json"],
])("a model cannot name a file outside its folder (%#)", async (files, cause) => {
  await expect((await gatedHub({ ...TINY_MODEL, ...files })).download()).rejects.toThrow(cause);
});
