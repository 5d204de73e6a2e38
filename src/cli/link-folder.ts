import { hash, randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "../base/errors.js";
import { pause } from "../base/time.js";
import { Connection } from "../sdk/connection.js";
import { ReachError } from "../sdk/errors.js";
import { ONCE } from "./connect.js";

const OWNER_FILE = "owner.json";
const ASK_TIMEOUT_MS = 5000;
const ASK_AGAIN_MS = 2000;

const ownerSchema = z.object({
  url: z.string(),
  /** `tenant/agent`; absent until Reach has answered. */
  agent: z.string().optional(),
  /** Of the token last used, by which the folder is found while Reach is away. */
  token_sha256: z.string(),
});
type Owner = z.infer<typeof ownerSchema>;

export interface LinkFolder {
  path: string;
  /** If Reach has not yet said whose token it is, asks until it does or the signal aborts, and records the answer. */
  learnOwner(signal: AbortSignal): Promise<void>;
}

/**
 * The folder under `root` of this agent on this server, so that no Link sends another agent's outbox. The first agent
 * takes `link`, with whatever release 0.1.0 left there; each later one gets a folder in `links`.
 */
export async function findLinkFolder(
  root: string,
  reach: { url: string; token: string; caFile?: string },
): Promise<LinkFolder> {
  const connection = new Connection({ ...reach, logger: { info() {}, warn() {} } });
  const { url } = connection;
  const token_sha256 = hash("sha256", reach.token);
  const first = join(root, "link");

  async function askAgent(signal?: AbortSignal): Promise<string> {
    const options = { ...ONCE, timeoutMs: ASK_TIMEOUT_MS, signal };
    const { tenant, agent } = await connection.send((rpc, call) => rpc.admin.whoAmI({}, call), options);
    return `${tenant}/${agent}`;
  }

  const folder = (path: string, agent: string | undefined): LinkFolder => ({
    path,
    async learnOwner(signal) {
      if (agent) return;
      do {
        const learned = await askAgent(signal).catch(() => undefined);
        if (learned) return writeOwner(path, { url, agent: learned, token_sha256 }, renameSync);
      } while (await pause(ASK_AGAIN_MS, signal));
    },
  });
  function keep(path: string, agent: string | undefined): LinkFolder {
    writeOwner(path, { url, agent, token_sha256 }, renameSync);
    return folder(path, agent);
  }

  const known = ownedFolders(root).find(({ owner }) => owner.token_sha256 === token_sha256);
  if (known) return keep(known.path, known.owner.agent);

  const agent = await askAgent().catch((error: unknown) => {
    if (error instanceof ReachError && ["unauthenticated", "invalid_settings"].includes(error.reason)) throw error;
    return undefined;
  });
  // Unlike a rename, a link fails if another agent's Link was first.
  writeOwner(first, { url, agent, token_sha256 }, linkUnlessTaken);
  const owned = ownedFolders(root);
  const own = owned.find(
    ({ owner }) => owner.token_sha256 === token_sha256 || (agent && owner.agent === agent && owner.url === url),
  );
  if (own) return keep(own.path, agent);
  if (!agent) {
    const list = owned.map(({ path, owner }) => `${path} (${owner.agent ?? "agent not known"})`).join(", ");
    throw new UserError(
      `This token is new here, and ${url} cannot be asked whose it is. Start Link once Reach answers, or name its ` +
        `folder with --data. In use so far: ${list}`,
    );
  }
  const doubtful = owned.find(({ owner }) => !owner.agent);
  if (doubtful) {
    throw new UserError(
      `${doubtful.path} was used with a token that Reach never confirmed. If that folder is ${agent}'s, delete its ` +
        `${OWNER_FILE}; if not, give this Link another with --data.`,
    );
  }
  const name = `${agent.replace(/[^\w.-]+/g, "-").slice(0, 64)}-${hash("sha256", `${url} ${agent}`).slice(0, 12)}`;
  return keep(join(root, "links", name), agent);
}

function ownedFolders(root: string): { path: string; owner: Owner }[] {
  const later = existsSync(join(root, "links")) ? readdirSync(join(root, "links")) : [];
  return [join(root, "link"), ...later.map((name) => join(root, "links", name))].flatMap((path) => {
    const file = join(path, OWNER_FILE);
    try {
      return existsSync(file) ? { path, owner: ownerSchema.parse(JSON.parse(readFileSync(file, "utf8"))) } : [];
    } catch (cause) {
      throw new UserError(`${file} cannot be read, or is damaged. Name Link's folder with --data.`, { cause });
    }
  });
}

function writeOwner(folder: string, owner: Owner, publish: (partial: string, file: string) => void): void {
  const file = join(folder, OWNER_FILE);
  const partial = `${file}.${randomUUID()}`;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(partial, `${JSON.stringify(owner)}\n`, { mode: 0o600, flush: true });
    publish(partial, file);
    rmSync(partial, { force: true });
  } catch (cause) {
    throw new UserError(`Cannot write ${file}: ${messageOf(cause)}. Choose a writable folder with --data.`, { cause });
  }
}

function linkUnlessTaken(partial: string, file: string): void {
  try {
    linkSync(partial, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
