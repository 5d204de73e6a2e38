import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { expect, onTestFinished, test } from "vitest";
import { modelFolders } from "../../src/routing/model/files.js";
import { openLocalModel } from "../../src/routing/model/local-model.js";
import { createTokenizer } from "../../src/routing/model/tokenizer.js";
import { routingSettings } from "../../src/routing/settings.js";
import { dot } from "../../src/routing/vector-math.js";
import { listen, newFolder } from "./support.js";

const folders = (settings: object = {}) => modelFolders(routingSettings.parse(settings));
const filesIn = (folder: string) => readdirSync(folder, { recursive: true }).map(String);

test("the graph built from safetensors gives the vectors of an independent ONNX export", async () => {
  const texts = ["Where is my parcel?", "refund order 42", "tune my cello ".repeat(100)];
  const embed = async (folder = "") => {
    const model = await openLocalModel("test", [folder], 1);
    onTestFinished(() => model.close());
    return model.embed(texts);
  };
  const built = await embed((await folders())[1]);
  const exported = await embed((await folders({ model: "Xenova/all-MiniLM-L6-v2" }))[0]);
  for (const [index, vector] of built.entries())
    expect(dot(vector, exported[index] as Float32Array)).toBeGreaterThan(0.97);
});

test("the multilingual tokenizer splits as the library does", async () => {
  const [folder = ""] = await folders();
  const [definition, config] = ["tokenizer.json", "tokenizer_config.json"].map((name) =>
    JSON.parse(readFileSync(join(folder, name), "utf8")),
  );
  const [own, library] = [createTokenizer(definition, config), new Tokenizer(definition, config)];
  for (const text of [
    "Where's my parcel?",
    "都三天了，怎么还没收到货",
    "查 SKU-12 的 stock 😀",
    "Grüße aus Köln",
    "ｆｕｌｌ 𠀀𠀁",
  ]) {
    expect(own(text)).toEqual(library.encode(text).ids);
  }
});

test("a download that is cut short leaves nothing behind, and simultaneous ones both succeed", async () => {
  let cut = true;
  const hub_url = await listen((request, response) => {
    if (/main\/(config|tokenizer\w*)\.json$/.test(request.url ?? "")) response.end("{}");
    else if (!request.url?.endsWith(".safetensors")) response.writeHead(404).end();
    else if (cut) response.writeHead(200, { "content-length": 7 }).write("wei", () => response.destroy());
    else response.end("weights");
  });
  const settings = { hub_url, cache_dir: newFolder(), model: "acme/tiny" };
  await expect(folders(settings)).rejects.toThrow(/Cannot download acme\/tiny .* HF_ENDPOINT/);
  expect(filesIn(settings.cache_dir).filter((file) => file.includes("safetensors"))).toEqual([]);
  cut = false;
  const [[folder = ""]] = await Promise.all([folders(settings), folders(settings)]);
  expect(readFileSync(join(folder, "model.safetensors"), "utf8")).toBe("weights");
});

test("a mirror that serves other bytes for the default model is refused", async () => {
  const settings = {
    hub_url: await listen((_, response) => response.end("<html>Sign in</html>")),
    cache_dir: newFolder(),
  };
  await expect(folders(settings)).rejects.toThrow("differs from the published one");
  expect(filesIn(settings.cache_dir).filter((file) => file.includes(".json"))).toEqual([]);
});
