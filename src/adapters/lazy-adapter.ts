import type { Outcome } from "./adapter.js";

interface Loaded<Args extends unknown[]> {
  deliver(...args: Args): Promise<Outcome>;
  close(): Promise<void>;
}

/** An adapter whose code, and the library behind it, is loaded by its first call. */
export function lazyAdapter<Args extends unknown[]>(load: () => Promise<Loaded<Args>>): Loaded<Args> {
  let loading: Promise<Loaded<Args>> | undefined;
  return {
    async deliver(...args) {
      loading ??= load();
      return (await loading).deliver(...args);
    },
    close: async () => (await loading)?.close(),
  };
}
