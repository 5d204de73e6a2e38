import { importMcpTools } from "../declarations/importers/mcp.js";
import type { McpEndpoint } from "../declarations/types.js";
import type { Logger } from "../telemetry/log.js";
import type { StdioAdapter } from "./adapters/stdio-types.js";
import type { LocalOffer } from "./link-file.js";
import type { McpServerEntry } from "./mcp-entries.js";
import type { Offers } from "./offers.js";

/**
 * Keeps one server's tools among Link's offers, and out of rotation while it is down, until the signal aborts. Each is
 * marked as coming from this server. Reach then keeps what was reviewed, so that no restart of Link can lose it.
 */
export function followMcpServer(
  { adapter, offers, log }: { adapter: StdioAdapter; offers: Offers; log: Logger },
  { name, command, includeTools, excludeTools, trusted }: McpServerEntry,
  signal: AbortSignal,
): void {
  const source = `the MCP server ${name}`;
  const heard = offers.expect();
  let tools: LocalOffer[] = [];
  let lastError: string | undefined;

  const stop = adapter.watchTools(command, {
    onTools(list) {
      if (signal.aborted) return;
      const imported = importMcpTools(list, { prefix: `${name}.`, endpoint: { argv: ["server"] } });
      for (const tool of imported.skipped) log.warn(`The tool ${tool.name} of ${source} is left out: ${tool.reason}`);
      tools = imported.declarations.flatMap((declaration) => {
        const { tool } = declaration.offer.endpoint as McpEndpoint;
        if (excludeTools.includes(tool) || includeTools?.includes(tool) === false) return [];
        const offer = { ...declaration.offer, upstream: { server: name, trusted: trusted || undefined } };
        return [{ declaration: { ...declaration, offer }, endpoint: { type: "mcp", tool, ...command } }];
      });
      lastError = undefined;
      log.info(`The MCP server ${name} has ${tools.length} tools`);
      offers.set(source, tools);
      heard();
    },
    onError({ message }) {
      if (message !== lastError) log.warn(`The MCP server ${name} is out of rotation: ${message}`);
      lastError = message;
      offers.set(source, tools, { down: true });
      heard();
    },
  });
  signal.addEventListener("abort", () => {
    stop();
    offers.set(source, []);
    heard();
  });
}
