import { fork } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { pathToFileURL } from "node:url";
import { UserError } from "../../base/errors.js";
import { readSourceFiles } from "../../declarations/read.js";
import type { SourceFile } from "../../declarations/types.js";
import { packagePath } from "../package-path.js";

export const SHOP_FOLDER = packagePath("examples/shop");

export interface Program {
  /** The line with which it said that it is ready. */
  greeting: string;
  kill(): Promise<void>;
}

/** Runs one of the shop's programs, and waits until it is ready. */
export async function startProgram(file: string, env: NodeJS.ProcessEnv): Promise<Program> {
  const child = fork(`${SHOP_FOLDER}/${file}`, {
    env,
    execArgv: ["--import", pathToFileURL(packagePath("dist/src/cli/demo/exit-with-parent.js")).href],
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  const exited = once(child, "exit");
  for await (const greeting of createInterface(child.stdout as Readable)) {
    return {
      greeting,
      async kill() {
        child.kill("SIGKILL");
        await exited;
      },
    };
  }
  throw new UserError(`The shop's ${file} did not start`);
}

/** The shop's declarations and policy, pointed at the address where its tools really listen. */
export async function shopFiles(toolsUrl: string): Promise<SourceFile[]> {
  const files = await readSourceFiles([SHOP_FOLDER]);
  return files.map(({ name, text }) => ({ name, text: text.replaceAll("http://127.0.0.1:9100", toolsUrl) }));
}
