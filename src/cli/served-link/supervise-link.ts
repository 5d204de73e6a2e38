import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, UserError } from "../../base/errors.js";
import { startLoop } from "../../base/loop.js";
import { readSourceFile } from "../../declarations/read.js";
import { loadLinkFile } from "../../link/link-file.js";
import type { ReachAddress } from "../../link/upstream.js";
import { versionOf, watchFile } from "../../link/watch-file.js";
import { Connection } from "../../sdk/connection.js";
import type { Logger } from "../../telemetry/log.js";
import { whenAborted } from "../stop-signal.js";
import { type LinkProcess, startLinkProcess } from "./link-process.js";
import { grantsFor, type LinkGrants, settleLinkToken } from "./link-token.js";

export interface SupervisedLink {
  reload(): void;
  stop(): Promise<void>;
}

const RESTART_MS = 2000;

export async function readGrants(file: string): Promise<LinkGrants> {
  return grantsFor(loadLinkFile(await readSourceFile(file), undefined));
}

/**
 * Keeps a Link running for a file, with only the rights that the file needs. It is started again if it ends, or if a
 * change of the file needs more rights. Resolves once it has registered, or `stopping` has aborted.
 */
export async function superviseLink(
  { file, dataDir, admin, log }: { file: string; dataDir: string; admin: ReachAddress; log: Logger },
  stopping: AbortSignal,
): Promise<SupervisedLink> {
  const folder = join(dataDir, "served-link");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const operator = new Connection(admin);
  const start = async (grants: LinkGrants): Promise<LinkProcess> => {
    const token = await settleLinkToken(operator, join(folder, "agent-token.json"), grants);
    return startLinkProcess(file, folder, { ...admin, token });
  };

  const version = await versionOf(file);
  let granted = await readGrants(file);
  let link: LinkProcess | undefined = await start(granted);
  // Ctrl-C reaches Link as well, which may then end first.
  if (!(await Promise.race([link.registered, whenAborted(stopping)])) && !stopping.aborted)
    throw new UserError(`The Link for ${file} did not start, for the reason above.`);

  let hasChanged = false;
  function follow(running: LinkProcess): void {
    link = running;
    void running.ended.then(() => {
      link = undefined;
    });
  }

  async function applyChange(): Promise<void> {
    hasChanged = false;
    const needed = await readGrants(file);
    if (covers(granted, needed)) return link?.reload();
    log.info(`${file} has new names, so its Link starts again with the right to them`);
    await link?.stop();
  }

  follow(link);
  const loop = startLoop(`Starting the Link for ${file}`, RESTART_MS, log, async () => {
    if (hasChanged && link)
      await applyChange().catch((error) => log.error(`Not reloaded, so Link goes on as it was: ${messageOf(error)}`));
    if (link || stopping.aborted) return undefined;
    granted = await readGrants(file);
    follow(await start(granted));
    return undefined;
  });
  function reload(): void {
    hasChanged = true;
    loop.wake();
  }
  const watcher = watchFile(file, version, log, async () => reload());

  return {
    reload,
    async stop() {
      await Promise.all([watcher.stop(), loop.stop()]);
      await link?.stop();
    },
  };
}

function covers(granted: LinkGrants, needed: LinkGrants): boolean {
  return (["provide", "scopes"] as const).every((kind) => needed[kind].every((name) => granted[kind].includes(name)));
}
