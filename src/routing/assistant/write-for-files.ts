import { isDeepStrictEqual } from "node:util";
import { pause } from "../../base/time.js";
import { loadFiles } from "../../declarations/load.js";
import { printDeclarations } from "../../declarations/print.js";
import type { Declaration, SourceFile } from "../../declarations/types.js";
import { explained } from "../model/openai-api.js";
import { addToSource } from "./add-to-source.js";
import { BadAnswer, Chat } from "./chat.js";
import { askForExamples, hasFewExamples, textsHash } from "./examples-question.js";
import type { AssistantSettings } from "./settings.js";

const TRIES = 3;

export interface WrittenFiles {
  /** The files' declarations and policy, with the new examples. */
  text: string;
  written: number;
  /** The capabilities that still have few examples, and why. */
  failures: { name: string; cause: string }[];
}

/** Asks for examples for each declaration that has few. It stops asking once the endpoint keeps failing. */
export async function writeForFiles(
  files: SourceFile[],
  settings: AssistantSettings,
  onProgress: (done: number, total: number) => void,
): Promise<WrittenFiles> {
  const { declarations, policy, overlays } = loadFiles(files, { local: true });
  // Several offers may declare the same texts, and must go on doing so.
  const wanting = new Map(
    declarations.filter(({ capability }) => hasFewExamples(capability)).map((one) => [textsHash(one.capability), one]),
  );
  const written = new Map<string, string[]>();
  const failures: WrittenFiles["failures"] = [];
  const chat = new Chat(settings);
  let outage: string | undefined;
  for (const [hash, declaration] of wanting) {
    const { name } = declaration.capability;
    try {
      if (outage) failures.push({ name, cause: outage });
      else written.set(hash, await askWithRetries(chat, declaration, settings.examples_timeout_ms));
    } catch (error) {
      failures.push({ name, cause: explained(error) });
      if (!(error instanceof BadAnswer)) outage = explained(error);
    }
    onProgress(written.size + failures.length, wanting.size);
  }
  await chat.close();

  const byLine = new Map<number, string[]>();
  const completed = declarations.map(({ origin, ...declaration }) => {
    const { capability } = declaration;
    const examples = written.get(textsHash(capability));
    if (!examples) return declaration;
    byLine.set(origin.line, examples);
    const writtenExamples = [...(capability.writtenExamples ?? []), ...examples];
    return { ...declaration, capability: { ...capability, writtenExamples } };
  });
  const [only] = files.length === 1 ? files : [];
  const edited = only && { name: only.name, text: addToSource(only.text, byLine) };
  const text = edited && declares(edited, completed) ? edited.text : printDeclarations(completed, policy, overlays);
  return { text, written: written.size, failures };
}

async function askWithRetries(chat: Chat, { capability, offer }: Declaration, timeoutMs: number): Promise<string[]> {
  for (let tries = 1; ; tries++) {
    await pause(chat.restMs);
    try {
      return await askForExamples(chat, { spec: capability, inputSchema: offer.inputSchema, timeoutMs });
    } catch (error) {
      if (tries === TRIES) throw error;
    }
  }
}

function declares(file: SourceFile, expected: Omit<Declaration, "origin">[]): boolean {
  try {
    const found = loadFiles([file], { local: true }).declarations.map(({ origin: _, ...declaration }) => declaration);
    return isDeepStrictEqual(found, expected);
  } catch {
    return false;
  }
}
