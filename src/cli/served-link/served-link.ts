import { UserError } from "../../base/errors.js";
import type { Server } from "../../server.js";
import { createLogger } from "../../telemetry/log.js";
import { askForInputs } from "../ask-inputs.js";
import { ensureAgentToken, LOCAL_MCP } from "../local-agent.js";
import { findLocalServer, type LocalServer } from "../local-server.js";
import { print, printLines } from "../output.js";
import { packagePath } from "../package-path.js";
import { readGrants, type SupervisedLink, superviseLink } from "./supervise-link.js";

/** The Link of `reach serve --link`. */
export interface ServedLink extends SupervisedLink {
  printClientSettings(): void;
}

/** Finds a mistake in the file, and asks for its inputs, before the server spends time on starting. */
export async function prepareLinkFile(file: string): Promise<void> {
  await readGrants(file);
  if (process.stdin.isTTY) await askForInputs(file);
}

export async function startServedLink(
  file: string,
  { dataDir, adminToken }: Server,
  logLevel: string,
  stopping: AbortSignal,
): Promise<ServedLink> {
  if (!adminToken) throw new UserError("--link needs the admin token to make Link's own; set REACH_ADMIN_TOKEN");
  const { url, caFile } = findLocalServer(dataDir, process.env) as LocalServer;
  const admin = { url, caFile, token: adminToken };
  // Made now, so that a client's `reach mcp` never has to read the admin token.
  const tokenFile = await ensureAgentToken(dataDir, LOCAL_MCP, admin, () => adminToken);
  const link = await superviseLink({ file, dataDir, admin, log: createLogger(logLevel) }, stopping);
  return {
    ...link,
    printClientSettings() {
      // A desktop client has no shell's PATH. The folder leads to the server on any port, and no secret is shown.
      const args = [packagePath("dist/src/cli/main.js"), "mcp", "--plain", "--data", dataDir];
      const reach = { command: process.execPath, args };
      print(`\nIts MCP address is ${url}/mcp and a client's bearer token is in ${tokenFile}`);
      print("\nSettings for Claude Desktop or Cursor:");
      printLines(JSON.stringify({ mcpServers: { reach } }, undefined, 2));
      print("\nSettings for VS Code:");
      printLines(JSON.stringify({ servers: { reach: { type: "stdio", ...reach } } }, undefined, 2));
      print(`\nKeep your servers in ${file}: Reach serves what that file lists, and follows its changes.`);
    },
  };
}
