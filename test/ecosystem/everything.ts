import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { closeLater, serve } from "./support.js";

/** server-everything over stdio, as an entry of `mcpServers`. */
export const EVERYTHING_ENTRY = {
  command: process.execPath,
  args: [resolve("node_modules/@modelcontextprotocol/server-everything/dist/index.js")],
};

export function serveEverything(): Promise<string> {
  const sessions = new Map<string, StreamableHTTPServerTransport>();
  return serve(async (request, response) => {
    const known = sessions.get(`${request.headers["mcp-session-id"]}`);
    if (known) return known.handleRequest(request, response);
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    const { server, cleanup } = createServer();
    closeLater(() => cleanup(transport.sessionId));
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
}
