import { PassThrough, Writable } from "node:stream";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { createTools, inward, outward } from "./mcp-tools.mjs";

const [log, legacy] = process.argv.slice(2);
const input = new PassThrough();
process.stdin.setEncoding("utf8").on("data", (text) => input.write(inward(text)));
const output = new Writable({ write: (chunk, _encoding, done) => process.stdout.write(outward(`${chunk}`), done) });

console.log("a banner that is not JSON");
serveStdio(() => createTools(log, () => process.exit(1)), {
  legacy,
  transport: new StdioServerTransport(input, output),
});
