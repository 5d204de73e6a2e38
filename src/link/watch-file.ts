import { stat } from "node:fs/promises";
import { type Loop, startLoop } from "../base/loop.js";
import type { Logger } from "../telemetry/log.js";

const EVERY_MS = 250;

/** Differs whenever the file that the path leads to does. */
export async function versionOf(path: string): Promise<string> {
  const found = await stat(path, { bigint: true }).catch(() => undefined);
  return found?.isFile() ? [found.dev, found.ino, found.size, found.mtimeNs, found.ctimeNs].join() : "none";
}

/**
 * Tells of each change, once the file has stopped changing. It polls, since a watch on a file misses an editor's
 * rename, Kubernetes' swap of a link, and any change on a network or container mount.
 */
export function watchFile(path: string, loaded: string, log: Logger, onChange: () => Promise<void>): Loop {
  let [told, seen] = [loaded, loaded];
  return startLoop(`Watching ${path}`, EVERY_MS, log, async () => {
    const before = seen;
    seen = await versionOf(path);
    if (seen !== before || seen === told) return undefined;
    told = seen;
    await onChange();
  });
}
