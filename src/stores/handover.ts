import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.js";

/** Says that a queue is to be delivered by other stores, so that no two ever deliver it. */
export interface Handover {
  /** The stores that take it; absent until a restore begins. */
  to?: string;
  /** Until then, an interrupted restore into the same stores may be run again. */
  done?: boolean;
}

const fileIn = (folder: string): string => join(folder, "handover.json");

export function readHandover(folder: string): Handover | undefined {
  try {
    return JSON.parse(readFileSync(fileIn(folder), "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new UserError(`Cannot read ${fileIn(folder)}: ${(error as Error).message}`, { cause: error });
  }
}

export function writeHandover(folder: string, handover: Handover): void {
  writeFileSync(`${fileIn(folder)}.new`, JSON.stringify(handover), { flush: true });
  renameSync(`${fileIn(folder)}.new`, fileIn(folder));
}

export function removeHandover(folder: string): void {
  rmSync(fileIn(folder), { force: true });
}

/** Why no server may start on the folder, if its queue has been handed over. */
export function handoverObjection(folder: string): string | undefined {
  const handover = readHandover(folder);
  if (!handover) return undefined;
  return (
    `The queue of ${folder} has been handed over to ${handover.to ?? "a final backup"}, so its calls could run twice. ` +
    `To use this folder again, with those calls ended as unknown, run: reach restore --settle --data ${folder}`
  );
}

export function requireOwnQueue(folder: string): void {
  const objection = handoverObjection(folder);
  if (objection) throw new UserError(objection);
}
