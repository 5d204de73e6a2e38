import { realpath, stat } from "node:fs/promises";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { type FieldProblem, messageOf } from "../../base/errors.js";
import type { Json, JsonObject } from "../../base/json.js";
import { parseDocuments } from "../documents.js";
import { describeProblem } from "../load.js";
import { readSourceFile } from "../read.js";
import { UnimportableError } from "./imported.js";

const FILES = "x-reach-files";

export interface Referred {
  /** The same target, as a pointer into the document. */
  pointer: string;
  /** The other file that holds it, whose own references are still as written. */
  source?: { path: string; content: object };
}

/**
 * Copies each file that is referred to into `api`, once. The returned function takes a reference and the file that holds
 * it, and throws an UnimportableError that says what is wrong with the reference.
 */
export function createFileReferrer(
  api: JsonObject,
  documentPath: string | undefined,
): (reference: string, from: string | undefined) => Promise<Referred> {
  const contents: Json[] = [];
  const loaded = new Map<string, Promise<number>>();

  async function load(path: string, folder: string): Promise<number> {
    const content = await readWithin(path, folder);
    api[FILES] = contents;
    return contents.push(content) - 1;
  }

  return async (reference, from) => {
    const [address = "", ...rest] = reference.split("#");
    const fragment = rest.join("#");
    if (address === "" && from === documentPath) return { pointer: `#${fragment}` };
    if (/^([a-z][a-z\d+.-]*:|\/\/)/i.test(address)) {
      throw new UnimportableError("is outside the document, and no URL is fetched; save that file beside it");
    }
    if (documentPath === undefined || from === undefined) {
      throw new UnimportableError("is outside the document; save the document and its files, and import from there");
    }
    const path = address === "" ? from : resolve(dirname(from), decoded(address));
    if (path === resolve(documentPath)) return { pointer: `#${fragment}` };
    const loading = loaded.get(path) ?? load(path, dirname(resolve(documentPath)));
    loaded.set(path, loading);
    const index = await loading;
    const content = contents[index];
    const source = typeof content === "object" && content !== null ? { path, content } : undefined;
    if (fragment !== "" && !fragment.startsWith("/")) throw new UnimportableError("is not a valid pointer");
    return { pointer: `#/${FILES}/${index}${fragment}`, source };
  };
}

function decoded(address: string): string {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

function isWithin(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return !isAbsolute(way) && way.split(sep)[0] !== "..";
}

/** The document may be a stranger's, and what it refers to ends up in declarations that many can read. */
async function readWithin(path: string, folder: string): Promise<Json> {
  const outside = new UnimportableError("is outside the document's folder");
  if (!isWithin(path, folder)) throw outside;
  const isHidden = relative(folder, path)
    .split(sep)
    .some((step) => step.startsWith("."));
  if (isHidden || !/\.(ya?ml|json)$/i.test(path)) {
    throw new UnimportableError("names a file that is hidden, or is not .yaml or .json");
  }
  const real = await realpath(path).catch(() => undefined);
  if (real !== undefined && !isWithin(real, await realpath(folder))) throw outside;
  if (real === undefined || !(await stat(real)).isFile()) throw new UnimportableError("names no file that exists");
  const file = await readSourceFile(path).catch((error) => {
    throw new UnimportableError(`cannot be read: ${messageOf(error)}`);
  });
  const problems: FieldProblem[] = [];
  const documents = parseDocuments(file, problems);
  if (problems[0]) throw new UnimportableError(`cannot be read: ${describeProblem(problems[0])}`);
  if (documents.length !== 1) throw new UnimportableError(`names a file with ${documents.length} documents`);
  return documents[0]?.value ?? null;
}
