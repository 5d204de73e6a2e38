import type { Adapter } from "../../adapters/adapter.js";
import { lazyAdapter } from "../../adapters/lazy-adapter.js";
import type { StdioAdapter } from "./stdio-types.js";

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
