import { UserError } from "../base/errors.js";
import { type Json, parseJson } from "../base/json.js";
import { connect } from "./connect.js";

/** Has the server read an MCP server's tools, since a connection's tokens never leave it. */
export function toolListerFor(kind: string, credential: string | undefined): (url: string) => Promise<Json> {
  if (kind !== "mcp" || credential === undefined)
    throw new UserError("--as-me is for an MCP server, and needs the name of a personal credential as --credential.");
  return async (url) => {
    const { toolsJson } = await connect({}).connection.send(
      (rpc, call) => rpc.connection.listUpstreamTools({ credential, url }, call),
      { timeoutMs: 60_000 },
    );
    return parseJson(toolsJson);
  };
}
