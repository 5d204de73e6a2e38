import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { messageOf, UserError } from "../base/errors.js";
import type { SourceFile } from "./types.js";

const DECLARATION_FILE = /\.(ya?ml|jsonl?|ndjson)$/i;

/** Reads files, the YAML and JSON files below folders (hidden ones aside), and standard input for `-`. */
export async function readSourceFiles(paths: string[]): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  const seen = new Set<string>();

  /** Returns whether it found a file. Each is read once, however many links or arguments lead to it. */
  async function add(path: string, named: boolean): Promise<boolean> {
    const isFolder = (await stat(path)).isDirectory();
    if (!isFolder && !named && !DECLARATION_FILE.test(path)) return false;
    // A pipe, as in <(command), has no real path.
    const identity = await realpath(path).catch(() => path);
    if (seen.has(identity)) return true;
    seen.add(identity);
    if (!isFolder) return files.push(decodeSource(path, await readFile(path))) > 0;
    let found = false;
    for (const entry of (await readdir(path)).sort()) {
      if (!entry.startsWith(".") && entry !== "node_modules") found = (await add(join(path, entry), false)) || found;
    }
    return found;
  }

  for (const path of paths) {
    try {
      if (path === "-") files.push(decodeSource("stdin", await buffer(process.stdin)));
      else if (!(await add(path, true))) throw new UserError(`${path} holds no .yaml, .json or .jsonl file`);
    } catch (error) {
      throw unreadable(path, error);
    }
  }
  return files;
}

export async function readSourceFile(path: string): Promise<SourceFile> {
  return decodeSource(path, await readFile(path).catch((error) => Promise.reject(unreadable(path, error))));
}

function unreadable(path: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const { code, path: culprit = path } = error as NodeJS.ErrnoException;
  return new UserError(code === "ENOENT" ? `${culprit} does not exist` : `cannot read ${culprit}: ${messageOf(error)}`);
}

export function decodeSource(name: string, bytes: Uint8Array): SourceFile {
  try {
    return { name, text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) };
  } catch (cause) {
    throw new UserError(`${name} is not UTF-8 text; save it with the encoding UTF-8`, { cause });
  }
}
