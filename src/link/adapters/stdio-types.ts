import type { Adapter } from "../../adapters/adapter.js";
import type { Json } from "../../base/json.js";
import type { McpEndpoint } from "../../declarations/types.js";

export type StdioCommand = Pick<McpEndpoint, "argv" | "env"> & { cwd?: string };

export interface ToolWatcher {
  /** The whole `tools/list`, for `importMcpTools`: at the start, after each change and after each restart. */
  onTools(list: { tools: Json[] }): void;
  /** The server did not start, ended or gave no usable list. It is tried again, after a growing wait. */
  onError(error: Error): void;
}

export interface StdioAdapter extends Adapter<McpEndpoint> {
  /** Keeps a server running and reports its tools, until the returned function is called. Calls share the process. */
  watchTools(command: StdioCommand, watcher: ToolWatcher): () => void;
}
