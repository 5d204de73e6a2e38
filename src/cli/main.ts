#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";

// Loading would leave 25 MB of young generation and of the optimiser's scratch space, which a sidecar has no use for.
if (process.argv[2] === "link") {
  for (const flag of ["--semi-space-growth-factor=1", "--optimize-for-size", "--no-opt"]) setFlagsFromString(flag);
}
const [{ reportFailure }, { createProgram }] = await Promise.all([import("./failure.js"), import("./program.js")]);

for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    // Standard output closes when its reader has all it wants, as with `reach calls | head`. If only standard error
    // closes, the command goes on.
    if (stream === process.stderr) return;
    process.exit(error.code === "EPIPE" ? undefined : reportFailure(error, false));
  });
}

let json = false;
const program = createProgram().hook("preAction", (_program, command) => {
  json = command.optsWithGlobals().json === true;
});
try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, json);
}
