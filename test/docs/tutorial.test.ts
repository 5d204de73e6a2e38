import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../support/ports.js";
import { CLI } from "../support/reach.js";

test("the tutorial's commands run as written, and print what it shows", { timeout: 600_000 }, async () => {
  const folder = mkdtempSync(join(tmpdir(), "reach-tutorial-"));
  mkdirSync(join(folder, "bin"));
  writeFileSync(join(folder, "bin/reach"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, { mode: 0o755 });
  const page = readFileSync(new URL("../../docs/tutorial.md", import.meta.url), "utf8")
    .replaceAll("7400", `${await freePort()}`)
    .replaceAll("9100", `${await freePort()}`);
  const blocks = (language: string) =>
    [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, body]) => body);

  const inherited = Object.entries(process.env).filter(([name]) => !/^REACH_(?!MODEL_CACHE)/.test(name));
  const homes = { XDG_DATA_HOME: folder, XDG_STATE_HOME: folder, XDG_CONFIG_HOME: folder };
  const env = { ...Object.fromEntries(inherited), ...homes, PATH: join(folder, "bin") + delimiter + process.env.PATH };
  const shell = spawn("bash", ["-ec", blocks("sh").join("")], { cwd: folder, env, detached: true });
  const printed = Promise.all([text(shell.stdout), text(shell.stderr)]);
  const [code] = await once(shell, "exit");
  if (code !== 0) process.kill(-shell.pid, "SIGKILL");
  const output = (await printed).join("\n");
  onTestFinished(() => rmSync(folder, { recursive: true }));

  expect(code, output).toBe(0);
  const shown = blocks("text").flatMap((block) => block.trim().split("\n"));
  expect(shown.length).toBeGreaterThan(3);
  for (const line of shown) expect(output).toContain(line);
});
