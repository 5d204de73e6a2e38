import type { Command } from "commander";
import { addCommand, type ClientFlags, clientOptions } from "../connect.js";

export function addMcpCommand(program: Command): void {
  addCommand(program, "mcp", "serve Reach's MCP tools on standard input and output, for desktop clients", [
    "REACH_TOKEN=$(reach token create --agent desktop --scope 'orders.*') reach mcp",
    "reach mcp --plain",
  ])
    .option("--plain", "also show each capability that the token may call as a tool of its own")
    .option("--tenant <tenant>", "for the operator: act in this tenant")
    .option("--data <dir>", "talk to the server that runs on this data folder")
    .action(async ({ plain, ...flags }: ClientFlags & { plain?: boolean }) => {
      const { bridgeStdio } = await import("../mcp-bridge.js");
      await bridgeStdio(clientOptions(flags), plain ? "/mcp?tools=plain" : "/mcp");
    });
}
