import { defineConfig } from "vitest/config";
import { keepTemporaryFilesInMemory } from "./test/support/memory-folder.js";
import { SlowFirst } from "./test/support/order.js";
import { SkipReporter } from "./test/support/skips.js";

keepTemporaryFilesInMemory();

/** Files that work at scale or start many processes. `npm run test:long` runs them, with the cluster's tests. */
const LONG = [
  "faults/faults",
  "ecosystem/real-documents",
  "ecosystem/upstreams",
  "python/sdk",
  "link/outbox",
  "server/shared-data",
  "routing/assistant-replay",
  "cli/resume-queue",
  "deploy/chart",
].map((name) => `test/${name}.test.ts`);

/** The console's tests run in three ways, which test/console/deployment.ts describes. */
function consoleProject(name: string, way: string, ...setups: string[]) {
  const globalSetup = ["test/console/shared-browser.ts", ...setups];
  const test = { name, include: ["test/console/*.test.ts"], env: { REACH_TEST_CONSOLE: way }, globalSetup };
  return { extends: true as const, test };
}

export default defineConfig({
  test: {
    // Tests start real processes and wait on conditions; these limits only end a test that is stuck.
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
    // More than the two cores that CI has, since many tests spend their time waiting.
    maxWorkers: 4,
    isolate: false,
    sequence: { sequencer: SlowFirst },
    setupFiles: ["test/support/each-file.ts"],
    reporters: ["default", new SkipReporter()],
    // Node loads built code faster than Vite does.
    server: { deps: { external: [/\/dist\/(src|gen)\//] } },
    projects: [
      {
        extends: true,
        test: {
          name: "embedded",
          include: ["test/**/*.test.ts"],
          exclude: ["test/cluster/**", "test/console/**", ...LONG],
        },
      },
      consoleProject("console", "embedded"),
      consoleProject("console-replicas", "replicas", "test/support/shared-stores.ts"),
      consoleProject("console-tls", "tls"),
      { extends: true, test: { name: "long", include: LONG } },
      {
        // The end-to-end tests again, on etcd and PostgreSQL, and the tests that need several replicas.
        extends: true,
        test: {
          name: "cluster",
          include: ["test/e2e/**/*.test.ts", "test/cluster/**/*.test.ts"],
          env: { REACH_TEST_STORES: "cluster" },
          globalSetup: "test/support/shared-stores.ts",
          setupFiles: ["test/support/require-stores.ts"],
        },
      },
    ],
  },
});
