import { join } from "node:path";
import { installOnce } from "../support/programs.js";

const VERSION = "0.2.0-alpha.12";

/** The command of the MCP conformance suite. It needs Node 22, so it is installed apart, with a Node of its own. */
export function conformanceCommand(): [node: string, script: string] | undefined {
  const folder = installOnce(`mcp-conformance-${VERSION}`, (env) => [
    ["micromamba", "create", "-qy", "-p", env, "--override-channels", "-c", "conda-forge", "nodejs=22"],
    [
      "npm",
      "install",
      "--ignore-scripts",
      "--prefix",
      join(env, "suite"),
      `@modelcontextprotocol/conformance@${VERSION}`,
    ],
  ]);
  if (!folder) return undefined;
  return [join(folder, "bin/node"), join(folder, "suite/node_modules/@modelcontextprotocol/conformance/dist/index.js")];
}
