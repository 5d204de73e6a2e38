import { appendFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/server";

// The SDK's server rounds long numbers, so the tests swap this one for a short one just outside it.
export const inward = (text) => text.replaceAll(":9007199254740993123", ":424242");
export const outward = (text) => text.replaceAll(":424242", ":9007199254740993123");

const names = ["echo", "hang", "large", "drop", "fail", "grow", "pid"];

/** Seven tools, three to a page. The file `log` gets a 1 for each arrival and a 0 for each call that was stopped. */
export function createTools(log, drop) {
  const server = new Server({ name: "tools", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  server.setRequestHandler("tools/list", ({ params }) => {
    const from = Number(params?.cursor ?? 0);
    const tools = names.slice(from, from + 3).map((name) => ({ name, inputSchema: { type: "object" } }));
    return from + 3 < names.length ? { tools, nextCursor: String(from + 3) } : { tools };
  });
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const text = (it) => ({ content: [{ type: "text", text: it }] });
    if (params.name === "echo") return { ...text("see below"), structuredContent: params.arguments };
    if (params.name === "large") return text("x".repeat(params.arguments.size ?? 100_000));
    if (params.name === "fail") return { ...text("ledger closed"), isError: true };
    if (params.name === "pid") return text(String(process.pid));
    if (params.name === "grow") {
      names.push("grown");
      await server.sendToolListChanged();
      return text("done");
    }
    const progress = { progressToken: params._meta.progressToken, progress: 1, total: 4, message: "started" };
    await mcpReq.notify({ method: "notifications/progress", params: progress });
    appendFileSync(log, "1\n");
    if (params.name === "drop") {
      appendFileSync(log, "0\n");
      drop();
    } else {
      mcpReq.signal.addEventListener("abort", () => appendFileSync(log, "0\n"));
    }
    return new Promise(() => {});
  });
  return server;
}
