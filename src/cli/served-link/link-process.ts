import { fork } from "node:child_process";
import { isFileVariable } from "../../link/client-files/variables.js";
import type { ReachAddress } from "../../link/upstream.js";
import { packagePath } from "../package-path.js";

export interface LinkProcess {
  /** True once Reach knows what it serves, and false if it ends before that. */
  registered: Promise<boolean>;
  ended: Promise<void>;
  reload(): void;
  /** Lets its running calls finish. */
  stop(): Promise<void>;
}

/** Runs `reach link`, which ends when its channel to this process closes, and so also after a `kill -9` of this one. */
export function startLinkProcess(file: string, folder: string, { url, token, caFile }: ReachAddress): LinkProcess {
  // Reach's other variables hold the server's secrets.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !name.startsWith("REACH_") || isFileVariable(name) || name === "REACH_LINK_TOKEN",
  );
  const args = ["link", "--config", file, "--data", folder, "--port", "0", "--supervised"];
  const child = fork(packagePath("dist/src/cli/main.js"), args, {
    env: { ...Object.fromEntries(inherited), REACH_URL: url, REACH_TOKEN: token, REACH_CA_FILE: caFile },
    execArgv: [],
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const ended = new Promise<void>((resolve) => child.on("exit", () => resolve()).on("error", () => resolve()));
  return {
    registered: new Promise((resolve) => {
      child.once("message", () => resolve(true));
      void ended.then(() => resolve(false));
    }),
    ended,
    // A failure to send means that it is ending, which `ended` tells.
    reload: () => void child.send("reload", () => {}),
    stop() {
      child.send("stop", () => {});
      return ended;
    },
  };
}
