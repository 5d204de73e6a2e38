import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { listenForRedirect, type Person } from "./mcp-sign-in.js";
import { installOnce, onPath } from "./programs.js";

const VERSION = "2.3.0";
const PROGRAM = fileURLToPath(new URL("mcp-client.py", import.meta.url));

/** A Python that has the official MCP SDK; undefined where none can be installed. */
export function pythonWithMcp(): string | undefined {
  const venv =
    onPath("python3") &&
    installOnce(`python-mcp-${VERSION}`, (folder) => [
      ["python3", "-m", "venv", folder],
      [join(folder, "bin/pip"), "install", "--quiet", `mcp==${VERSION}`],
    ]);
  return venv && join(venv, "bin/python");
}

/** The official Python client, signed in as the person. It ends with the test. */
export async function signInPythonClient(mcpUrl: string, person: Person) {
  const redirect = await listenForRedirect();
  const child = spawn(pythonWithMcp() as string, [PROGRAM, mcpUrl, redirect.url]);
  onTestFinished(() => void child.kill());
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function nextLine(): Promise<string> {
    const { value, done } = await lines.next();
    if (done) throw new Error(`The Python client ended:\n${errors}`);
    return value;
  }
  await person.allow(await nextLine());
  child.stdin.write(`${await redirect.answer}\n`);
  return {
    async callTool(call: { name: string; arguments: object }) {
      child.stdin.write(`${JSON.stringify(call)}\n`);
      return JSON.parse(await nextLine());
    },
    spoilAccessToken: () => void child.stdin.write("spoil\n"),
  };
}
