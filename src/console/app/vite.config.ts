import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses keep the console working behind a proxy that adds a prefix.
  base: "./",
  logLevel: "warn",
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../../../dist/console",
    emptyOutDir: true,
    // The content security policy refuses data: URLs.
    assetsInlineLimit: 0,
    // The first versions with light-dark().
    target: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "LICENSES.md" },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1500,
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
});
