import { importMcpTools } from "../declarations/importers/mcp.js";
import { featureOf } from "../declarations/mcp-features.js";
import type { McpEndpoint } from "../declarations/types.js";
import type { Logger } from "../telemetry/log.js";
import type { StdioAdapter } from "./adapters/stdio-types.js";
import type { McpServerEntry } from "./client-files/mcp-entries.js";
import type { LocalOffer } from "./link-file.js";
import type { Offers } from "./offers.js";
import type { OwnReach } from "./own-reach.js";

/** Under this name, calls of a server with a URL are sent with its headers. */
export function credentialNameOf(server: string): string {
  return `the headers of the MCP server ${server}`;
}

/**
 * Keeps one MCP server's tools among Link's offers until the signal aborts. They get no calls while the server is down.
 * Each tool is marked as coming from this server, so Reach keeps the values that were reviewed, and a restart of Link
 * cannot lose them.
 */
export function followMcpServer(
  { adapter, offers, ownReach, log }: { adapter: StdioAdapter; offers: Offers; ownReach: OwnReach; log: Logger },
  { name, command, includeTools, excludeTools, trusted }: McpServerEntry,
  signal: AbortSignal,
): void {
  const source = `the MCP server ${name}`;
  const isReach = `The MCP server ${name} is left out: it is the Reach that this Link serves`;
  if (command.url && ownReach.isAt(command.url)) {
    log.info(isReach);
    return;
  }
  const heard = offers.expect(source);
  let place: Omit<McpEndpoint, "type" | "tool"> = command;
  let tools: LocalOffer[] = [];
  let lastError: string | undefined;

  const stop = adapter.watchTools(command, {
    async onConnected({ serverName, transport }) {
      if (command.url) place = { url: command.url, credential: credentialNameOf(name), transport };
      if (!(await ownReach.isBehind(command, serverName)) || signal.aborted) return;
      log.info(isReach);
      end();
    },
    onTools(list) {
      if (signal.aborted) return;
      const imported = importMcpTools(list, { prefix: `${name}.`, endpoint: { argv: ["server"] } });
      for (const tool of imported.skipped) log.warn(`The tool ${tool.name} of ${source} is left out: ${tool.reason}`);
      tools = imported.declarations.flatMap((declaration) => {
        const { tool } = declaration.offer.endpoint as McpEndpoint;
        if (excludeTools.includes(tool) || includeTools?.includes(tool) === false) return [];
        const offer = { ...declaration.offer, upstream: { server: name, trusted: trusted || undefined } };
        return [{ declaration: { ...declaration, offer }, endpoint: { type: "mcp", tool, ...place } }];
      });
      lastError = undefined;
      log.info(`The MCP server ${name} has ${tools.length} tools`);
      offers.set(source, tools);
      heard();
    },
    onListChanged(feature) {
      const source = tools.find(({ declaration }) => featureOf(declaration.capability) === feature);
      if (source) offers.announceListChange(source.declaration.capability.name);
    },
    onError({ message }) {
      if (message !== lastError) log.warn(`The MCP server ${name} gets no calls for now: ${message}`);
      lastError = message;
      offers.set(source, tools, { down: true });
      heard();
    },
  });
  function end(): void {
    stop();
    offers.set(source, []);
    heard();
  }
  signal.addEventListener("abort", end);
}
