import type { Command } from "commander";
import { addCommand } from "../connect.js";

export function addDemoCommand(program: Command): void {
  addCommand(program, "demo", "tour a real server and the tools of a small shop", ["reach demo", "reach demo --keep"])
    .option("--keep", "stay up after the tour, and say how to talk to it")
    .action(async ({ keep = false }: { keep?: boolean }) => {
      const { runDemo } = await import("../demo/run-demo.js");
      await runDemo(keep);
    });
}
