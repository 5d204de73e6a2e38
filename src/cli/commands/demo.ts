import type { Command } from "commander";
import { addCommand } from "../connect.js";
import { port } from "../flags.js";

export function addDemoCommand(program: Command): void {
  addCommand(program, "demo", "tour a real server and the tools of a small shop", [
    "reach demo",
    "reach demo --keep --port 7500",
  ])
    .option("--keep", "stay up after the tour, and say how to talk to it")
    .option("--port <n>", "the server's port (default: a free one)", port)
    .action(async ({ keep = false, port = 0 }: { keep?: boolean; port?: number }) => {
      const { runDemo } = await import("../demo/run-demo.js");
      await runDemo(keep, port);
    });
}
