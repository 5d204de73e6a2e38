import type { Command } from "commander";
import { UserError } from "../../base/errors.js";
import { readSourceFiles } from "../../declarations/read.js";
import type { AssistantSettings } from "../../routing/assistant/settings.js";
import { addCommand } from "../connect.js";
import { EXIT } from "../failure.js";
import { neutralise, note, plural } from "../output.js";
import { createProgressBar } from "../progress.js";

const FAILURES_SHOWN = 10;

interface Flags {
  config?: string;
  endpoint?: string;
  model?: string;
}

export function addWriteExamplesCommand(examples: Command): void {
  addCommand(examples, "write", "print declarations with written_examples added where they have few, with no server", [
    "reach examples write tools.yaml --config reach.yaml > tools.new.yaml",
    "reach examples write tools/ --endpoint http://127.0.0.1:8080/v1 --model qwen3-8b | reach apply -",
  ])
    .argument("<path...>", "files or folders that `reach apply` takes, or - for standard input")
    .option("--config <file>", "take routing.assistant from the server's configuration")
    .option("--endpoint <url>", "an OpenAI-compatible chat API; its key, if any, is in REACH_ASSISTANT_KEY")
    .option("--model <model>", "the chat model's name")
    .action(write);
}

async function write(paths: string[], flags: Flags): Promise<void> {
  const { writeForFiles } = await import("../../routing/assistant/write-for-files.js");
  const settings = await settingsOf(flags);
  const files = await readSourceFiles(paths);
  const bar = createProgressBar();
  const { text, written, failures } = await writeForFiles(files, settings, (done, total) =>
    bar.update("Writing examples", done, total),
  ).finally(bar.clear);
  // `print` would spell out tabs and line ends, which the file must keep.
  process.stdout.write(text);
  for (const { name, cause } of failures.slice(0, FAILURES_SHOWN))
    note(neutralise(`No examples for ${name}: ${cause}`));
  const rest = failures.length > 0 ? `; ${failures.length} still lack them` : "";
  note(`${settings.model} wrote examples for ${plural(written, "capability", "capabilities")}${rest}.`);
  if (failures.length > 0) process.exitCode = EXIT.failed;
}

async function settingsOf({ config, endpoint, model }: Flags): Promise<AssistantSettings> {
  const { readRoutingSettings } = await import("../../routing/read-settings.js");
  const { assistantSettings } = await import("../../routing/assistant/settings.js");
  const { assistant } = await readRoutingSettings(config);
  // The configuration's key and extra fields are meant for its own endpoint.
  const base = endpoint ? { endpoint, model: assistant?.model } : assistant;
  const given = { ...base, model: model ?? base?.model };
  if (!base || !given.model)
    throw new UserError("Name a chat model with --endpoint and --model, or with routing.assistant in --config.");
  const { data, error } = assistantSettings.safeParse(given);
  if (data) return data;
  throw new UserError(error.issues.map(({ path, message }) => `--${String(path[0])}: ${message}`).join("; "));
}
