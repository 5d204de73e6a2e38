// Installs what the tests would otherwise install on first use, and fails if something cannot be had.
import { execFileSync } from "node:child_process";
import { conformanceCommand } from "../ecosystem/conformance-suite.js";
import { missingPython } from "../python/support.js";
import { missing, requireProgram, TEST_PROGRAMS } from "./programs.js";
import { pythonWithMcp } from "./python-mcp.js";
import { missingQdrant } from "./qdrant.js";

if (missing(...TEST_PROGRAMS) || missingQdrant() || missingPython() || !pythonWithMcp() || !conformanceCommand())
  process.exit(1);

// Go fetches and compiles the example's dependencies once, into its own cache.
execFileSync(requireProgram("go"), ["build", "tool", "connectrpc.com/connect"], {
  cwd: new URL("../../examples/go", import.meta.url),
  stdio: "inherit",
});
