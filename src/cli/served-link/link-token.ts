import { readFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { LOCAL_AGENTS } from "../../access/principal.js";
import { UserError } from "../../base/errors.js";
import type { LinkFile } from "../../link/link-file.js";
import type { Connection } from "../../sdk/connection.js";
import { writePrivate } from "../../server-folder.js";
import { ONCE } from "../connect.js";

export interface LinkGrants {
  provide: string[];
  scopes: string[];
}

const savedForm = z.object({ id: z.string(), secret: z.string() });

/** The names that a file provides, and the capabilities whose events it follows. */
export function grantsFor({ offers, mcpServers, subscriptions }: LinkFile): LinkGrants {
  const provide = [
    ...offers.map(({ declaration }) => declaration.capability.name),
    ...mcpServers.map(({ name }) => `${name}.*`),
  ];
  return { provide: sorted(provide), scopes: sorted(subscriptions.map(({ capability }) => capability)) };
}

/** A token with exactly these grants: the one saved in `file`, or a new one that takes its place. */
export async function settleLinkToken(operator: Connection, file: string, grants: LinkGrants): Promise<string> {
  const agent = LOCAL_AGENTS.link;
  const text = await readFile(file, "utf8").catch(() => undefined);
  const saved = text === undefined ? undefined : readSaved(file, text);
  if (saved) {
    const { tokens } = await operator.send((rpc, call) => rpc.admin.listTokens({ agent }, call));
    const token = tokens.find(({ id }) => id === saved.id);
    if (!token || token.revoked || token.expiresAt)
      throw new UserError(`The token of ${agent} has been revoked or replaced. To get a new one, delete ${file}`);
    const { provide = [], scopes = [] } = token.grants ?? {};
    if (isDeepStrictEqual({ provide: sorted(provide), scopes: sorted(scopes) }, grants)) return saved.secret;
  }
  const { secret, token } = await operator.send((rpc, call) => rpc.admin.createToken({ agent, grants }, call), ONCE);
  await writePrivate(file, `${JSON.stringify({ id: token?.id, secret })}\n`);
  if (saved)
    await operator.send((rpc, call) => rpc.admin.revokeTokens({ tokens: { case: "id", value: saved.id } }, call));
  return secret;
}

function readSaved(file: string, text: string): z.output<typeof savedForm> {
  try {
    return savedForm.parse(JSON.parse(text));
  } catch (cause) {
    throw new UserError(`${file} is damaged. To get a new token for Link, delete it.`, { cause });
  }
}

function sorted(names: string[]): string[] {
  return [...new Set(names)].sort();
}
