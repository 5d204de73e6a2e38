import { randomUUID } from "node:crypto";
import { link, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LOCAL_AGENTS } from "../access/principal.js";
import { messageOf, UserError } from "../base/errors.js";
import { type ClientOptions, Connection } from "../sdk/connection.js";
import { ReachError } from "../sdk/errors.js";
import { type ClientFlags, findTarget, ONCE } from "./connect.js";
import { readTokenFile } from "./local-server.js";
import { note } from "./output.js";

/** The agent that a program is on the server's machine when it is given no token. */
export interface LocalAgent {
  agent: string;
  grants: { scopes: string[]; provide?: string[] };
}

export const LOCAL_MCP: LocalAgent = { agent: LOCAL_AGENTS.mcp, grants: { scopes: ["*"] } };

type Address = Pick<ClientOptions, "caFile" | "tenant"> & { url: string };

/**
 * As `clientOptions`, for a program that others control and that must therefore not act as the operator. The operator's
 * token is used only once, to make the agent's token. That is kept in the server's folder, so it is deleted with the
 * server's data.
 */
export async function agentOptions(flags: ClientFlags, own: LocalAgent): Promise<Address & { token: string }> {
  const { local, token, ...address } = findTarget(flags);
  if (token !== undefined) return { ...address, token };
  const missing = new UserError(
    "Set REACH_TOKEN to the agent's token, from: reach token create --agent NAME --scope PATTERN" +
      (own.grants.provide ? " --provide PATTERN" : ""),
  );
  if (!local) throw missing;
  const file = await ensureAgentToken(local.folder, own, address, () => {
    const adminToken = local.adminToken();
    if (!adminToken) throw missing;
    return adminToken;
  });
  const options = { ...address, token: readTokenFile(file) as string };
  await new Connection(options)
    .send((rpc, call) => rpc.admin.whoAmI({}, call), ONCE)
    .catch((error: unknown) => {
      // Any other failure may pass, and the program has its own way to wait for that.
      if (!(error instanceof ReachError) || error.reason !== "unauthenticated") return;
      throw new UserError(
        `The token of ${own.agent} has been revoked or has expired. To get a new one, delete ${file}`,
      );
    });
  note(`REACH_TOKEN is not set, so this acts as the agent ${own.agent}, which is no admin.`);
  return options;
}

/** Gives the file in the server's folder that holds the agent's token, which is made if there is none. */
export async function ensureAgentToken(
  folder: string,
  own: LocalAgent,
  address: Address,
  adminToken: () => string,
): Promise<string> {
  const file = join(folder, "agents", `${own.agent}@${encodeURIComponent(address.tenant ?? "default")}.token`);
  if (readTokenFile(file) === undefined)
    await createTokenFile(new Connection({ ...address, token: adminToken() }), own, file);
  return file;
}

async function createTokenFile(operator: Connection, own: LocalAgent, file: string): Promise<void> {
  const { secret, token } = await operator.send((rpc, call) => rpc.admin.createToken(own, call), ONCE);
  const partial = `${file}.${randomUUID()}`;
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(partial, `${secret}\n`, { mode: 0o600, flush: true });
    // Unlike a rename, this fails if another program that started at the same time was first.
    await link(partial, file).finally(() => rm(partial));
  } catch (error) {
    const tokens = { case: "id" as const, value: token?.id as string };
    await operator.send((rpc, call) => rpc.admin.revokeTokens({ tokens }, call));
    if (readTokenFile(file) === undefined)
      throw new UserError(`Cannot write ${file}: ${messageOf(error)}. Fix that, or set REACH_TOKEN.`);
  }
}
