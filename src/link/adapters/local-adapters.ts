import type { Adapter } from "../../adapters/adapter.js";
import { lazyAdapter } from "../../adapters/lazy-adapter.js";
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

export interface LocalAdapters {
  command: Adapter;
  sql: Adapter;
  module: Adapter;
  mcp: StdioAdapter;
}

/** The adapters that only Link has, as `extra` for `createAdapters`. Relative paths start at `baseDir`. */
export function createLocalAdapters({ baseDir }: { baseDir: string }): LocalAdapters {
  let stdio: Promise<StdioAdapter> | undefined;
  const loadStdio = (): Promise<StdioAdapter> => {
    stdio ??= import("./stdio-adapter.js").then((it) => it.createStdioAdapter(baseDir));
    return stdio;
  };
  return {
    command: lazyAdapter(async () => (await import("./command-adapter.js")).createCommandAdapter(baseDir)),
    sql: lazyAdapter(async () => (await import("./sql/sql-adapter.js")).createSqlAdapter(baseDir)),
    module: lazyAdapter(async () => (await import("./module-adapter.js")).createModuleAdapter(baseDir)),
    mcp: {
      deliver: async (...args) => (await loadStdio()).deliver(...args),
      watchTools(command, watcher) {
        const watching = loadStdio().then((adapter) => adapter.watchTools(command, watcher));
        return () => void watching.then((stop) => stop());
      },
      close: async () => (await stdio)?.close(),
    },
  };
}
