import { statSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { readSourceFile } from "../declarations/read.js";
import { type Input, inputVariable } from "../link/client-files/variables.js";
import { loadLinkFile } from "../link/link-file.js";
import { neutralise, note } from "./output.js";

/** Asks, as VS Code would, for each `${input:…}` of a file that has no value. The answers last as long as the process. */
export async function askForInputs(file: string, forward?: string): Promise<void> {
  // A pipe can be read only once.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return;
  for (const input of loadLinkFile(await readSourceFile(file), forward).missingInputs) {
    const variable = inputVariable(input.id);
    note(`${file} needs ${input.id}. To be asked no more, set ${variable}.`);
    const answer = await ask(input);
    if (answer) process.env[variable] = answer;
  }
}

async function ask({ id, description, options, password }: Input): Promise<string> {
  let isHidden = false;
  const output = new Writable({
    write(chunk, _encoding, done) {
      if (!isHidden) process.stderr.write(chunk);
      done();
    },
  });
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  terminal.on("SIGINT", () => process.exit(130));
  const answer = terminal.question(neutralise(`${description || id}${options ? ` (${options.join(", ")})` : ""}: `));
  isHidden = password === true;
  const ended = new Promise<string>((resolve) => terminal.on("close", () => resolve("")));
  const text = await Promise.race([answer, ended]).catch(() => "");
  terminal.close();
  if (isHidden) process.stderr.write("\n");
  return text.trim();
}
