import type { Client } from "@modelcontextprotocol/client";
import type { Adapter } from "../../adapters/adapter.js";
import type { Json } from "../../base/json.js";
import type { McpFeature } from "../../declarations/mcp-features.js";
import type { McpEndpoint } from "../../declarations/types.js";

/** A program to start or, for watching only, a server with a URL. */
export interface StdioCommand extends Pick<McpEndpoint, "argv" | "env" | "url" | "headers" | "transport"> {
  cwd?: string;
  /** As `env`, with its variables filled in already. */
  filledEnv?: Record<string, string>;
}

/** One connection to an MCP server. */
export interface WatchedServer {
  readonly client: Promise<Client>;
  /** Told when its lists may have changed, and when it ends. */
  readonly listeners: Set<() => void>;
  readonly hasEnded: boolean;
  readonly httpTransport?: McpEndpoint["transport"];
  /** The cause of its end. */
  why(error: unknown): string;
  /** An error's message with no secret in it. */
  describe?(error: unknown): string;
  close(): Promise<void>;
}

export interface ToolWatcher {
  /** Comes before each connection's first list. A rejection counts as an error of the server. */
  onConnected?(server: { serverName?: string; transport?: McpEndpoint["transport"] }): Promise<void>;
  /** The whole `tools/list`, for `importMcpTools`: at the start, after each change and after each restart. */
  onTools(list: { tools: Json[] }): void;
  /** Its list of resources or of prompts is no longer what it was. */
  onListChanged?(feature: McpFeature): void;
  /** The server did not start, ended or gave no usable list. It is tried again, after a growing wait. */
  onError(error: Error): void;
}

export interface StdioAdapter extends Adapter<McpEndpoint> {
  /** Keeps a server running and reports its tools, until the returned function is called. Calls share the process. */
  watchTools(command: StdioCommand, watcher: ToolWatcher): () => void;
}
