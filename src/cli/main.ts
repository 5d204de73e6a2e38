#!/usr/bin/env node
import { reportFailure } from "./failure.js";
import { createProgram } from "./program.js";

for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    // The reader of the output has what it wanted, as with `reach calls | head`. Losing notes is no reason to stop.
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
