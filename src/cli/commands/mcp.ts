import type { Command } from "commander";
import { addCommand, type ClientFlags } from "../connect.js";
import { notEmpty } from "../flags.js";
import { agentOptions, LOCAL_MCP } from "../local-agent.js";

export function addMcpCommand(program: Command): void {
  addCommand(program, "mcp", "serve Reach's MCP tools on standard input and output, for desktop clients", [
    "REACH_TOKEN=$(reach token create --agent desktop --scope 'orders.*') reach mcp",
    "reach mcp --plain",
  ])
    .option("--plain", "also show each capability that the token may call as a tool of its own")
    .option("--only <patterns>", "show and call only these capabilities, such as 'orders.*,mail.send'", notEmpty)
    .option("--tenant <tenant>", "for the operator: act in this tenant", notEmpty)
    .option("--data <dir>", "talk to the server that runs on this data folder", notEmpty)
    .action(async ({ plain, only, ...flags }: ClientFlags & { plain?: boolean; only?: string }) => {
      const { bridgeStdio } = await import("../mcp-bridge.js");
      const query = only ? `?${new URLSearchParams({ only })}` : plain ? "?tools=plain" : "";
      await bridgeStdio(await agentOptions(flags, LOCAL_MCP), `/mcp${query}`);
    });
}
