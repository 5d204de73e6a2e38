import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { inheritEnvironment } from "../support/environment.js";
import { freePort } from "../support/ports.js";
import { CLI } from "../support/reach.js";

export const readPage = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

export const codeBlocks = (page: string, language: string) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, body]) => body);

/** An empty folder, the environment of a user who has `reach` on the PATH, and free ports in place of the manual's. */
export async function newReader(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "reach-page-"));
  mkdirSync(join(folder, "bin"));
  writeFileSync(join(folder, "bin/reach"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, { mode: 0o755 });
  const ports: Record<string, number> = { 7400: await freePort(), 9100: await freePort() };
  const withPorts = (page: string) => page.replace(/7400|9100/g, (port) => `${ports[port]}`);
  const env = {
    ...inheritEnvironment(/^(GIT_|REACH_(?!MODEL_CACHE))/, { downloads: true }),
    XDG_DATA_HOME: folder,
    XDG_STATE_HOME: folder,
    XDG_CONFIG_HOME: folder,
    PATH: join(folder, "bin") + delimiter + process.env.PATH,
    REACH_URL: withPorts("http://127.0.0.1:7400"),
  };
  return { folder, env, withPorts };
}

/** Runs a page's `sh` blocks in an empty folder, expects its `text` blocks among the output, and gives the output. */
export async function runPage(name: string, { files = [], variables = {} }: PageOptions = {}): Promise<string> {
  const { folder, env, withPorts } = await newReader();
  for (const file of files) copyFileSync(file, join(folder, basename(file)));
  const page = withPorts(readPage(`docs/${name}`));
  const script = codeBlocks(page, "sh").join("");
  const shell = spawn("bash", ["-ec", script], { cwd: folder, env: { ...env, ...variables }, detached: true });
  const printed = Promise.all([text(shell.stdout), text(shell.stderr)]);
  const [code] = await once(shell, "exit");
  if (code !== 0) process.kill(-shell.pid, "SIGKILL");
  const output = (await printed).join("\n");
  onTestFinished(() => rmSync(folder, { recursive: true }));

  expect(code, output).toBe(0);
  const shown = codeBlocks(page, "text").flatMap((block) => block.trim().split("\n"));
  expect(shown.length).toBeGreaterThan(3);
  for (const line of shown) expect(output).toContain(line);
  return output;
}

interface PageOptions {
  /** Copied into the folder first. */
  files?: string[];
  variables?: Record<string, string>;
}
