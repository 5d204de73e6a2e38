import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { inheritEnvironment } from "../support/environment.js";
import { installOnce, onPath, skipBecause } from "../support/programs.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const PINS = ["runtime.txt", "test.txt"].map((name) => join(ROOT, "sdk/python/requirements", name));
const version = createHash("sha256")
  .update(PINS.map((file) => readFileSync(file)).join())
  .digest("hex");
const venv =
  onPath("python3") &&
  installOnce(`python-test-${version.slice(0, 8)}`, (folder) => [
    ["python3", "-c", "import sys; sys.exit(sys.version_info < (3, 11) and 'this python3 is older than 3.11')"],
    ["python3", "-m", "venv", folder],
    [join(folder, "bin/pip"), "install", "--quiet", "-r", PINS[1]],
  ]);

export const PYTHON = join(venv ?? "", "bin/python");

/** For `describe.skipIf(missingPython())`. */
export function missingPython(): boolean {
  return !venv && skipBecause("The Python tests need python3, 3.11 or later, with venv and pip.");
}

/** An environment with the SDK's source on the path, and none of the developer's own servers. */
export function clientEnv(more: Record<string, string> = {}): NodeJS.ProcessEnv {
  const inherited = inheritEnvironment(/^(REACH|OTEL|LANGCHAIN|LANGSMITH)_/, { downloads: true });
  return { ...inherited, PYTHONPATH: join(ROOT, "sdk/python/src"), ...more };
}

/** What a program printed. If it fails, the error holds all of that. */
export function run(program: string, args: string[], env = clientEnv(), cwd = ROOT): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { env, cwd }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

/** The fenced blocks of one language in a page. */
export function codeBlocks(page: string, language: string): string[] {
  const blocks = readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w*)\n(.*?)^```$/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}
