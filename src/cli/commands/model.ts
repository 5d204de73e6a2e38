import type { Command } from "commander";
import { UserError } from "../../base/errors.js";
import { addCommand } from "../connect.js";
import { note, print } from "../output.js";
import { createDownloadBar } from "../progress.js";

interface Flags {
  config?: string;
  model?: string;
  to?: string;
}

export function addModelCommand(program: Command): void {
  const model = program.command("model").description("fetch the embedding model ahead of a start");
  addCommand(model, "pull", "download the model, check that it runs, and print the folder that holds it", [
    "reach model pull",
    "HF_ENDPOINT=https://mirror.example.com reach model pull --to ./models",
  ])
    .option("--config <file>", "take the routing settings from the server's configuration")
    .option("--model <model>", "a model's name on the hub (default: REACH_MODEL, or the default model)")
    .option("--to <folder>", "keep it here; a server finds it there through REACH_MODEL_CACHE")
    .action(pull);
}

async function pull(flags: Flags): Promise<void> {
  const { readRoutingSettings } = await import("../../routing/read-settings.js");
  const { openModel } = await import("../../routing/model/open-model.js");
  const { cacheFolder } = await import("../../routing/model/files.js");
  const read = await readRoutingSettings(flags.config, flags.model);
  const settings = { ...read, cache_dir: flags.to ?? read.cache_dir };
  if (settings.model === "none" || settings.endpoint) {
    throw new UserError("These settings use no local model, so there is nothing to pull. Name one with --model.");
  }
  const bar = createDownloadBar();
  const model = await openModel(settings, { onDownload: bar.onDownload }).finally(bar.clear);
  await model.close();
  note(`${model.name} is ready.`);
  print(cacheFolder(settings));
}
