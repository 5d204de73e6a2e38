import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Refusal } from "../../src/base/errors.js";
import { type LoadOptions, loadFiles } from "../../src/declarations/load.js";
import type { Declaration } from "../../src/declarations/types.js";

export const SHARED = fileURLToPath(new URL("../../../shared", import.meta.url));
export const hasShared = existsSync(`${SHARED}/declarations`);

export const load = (text: string, name = "tools.yaml", options?: LoadOptions) => loadFiles([{ name, text }], options);

export const withoutOrigins = (declarations: Declaration[]) => declarations.map(({ origin: _, ...rest }) => rest);

export function refusalOf(...args: Parameters<typeof load>) {
  try {
    load(...args);
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
  throw new Error("the file was accepted");
}
