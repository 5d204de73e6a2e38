import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startDaemon } from "../support/daemon.js";
import { freePort } from "../support/ports.js";
import { onPath, skipBecause } from "../support/programs.js";

export interface TestProxy {
  port: number;
  /** With its user and password. */
  url: string;
  /** The `host:port` of each tunnel that was asked for, in order. */
  tunnels(): string[];
  stop(): Promise<void>;
}

export function missingTinyproxy(): boolean {
  return !onPath("tinyproxy") && skipBecause("tinyproxy was not found. Debian's package is tinyproxy-bin.");
}

/** A real forward proxy that asks for a password, and refuses every host but localhost and 127.0.0.1. */
export async function startTinyproxy(): Promise<TestProxy> {
  const folder = mkdtempSync(join(tmpdir(), "reach-proxy-"));
  const [settings, filter, log] = [join(folder, "settings"), join(folder, "filter"), join(folder, "log")];
  const port = await freePort();
  writeFileSync(filter, "^localhost$\n^127\\.0\\.0\\.1$\n");
  writeFileSync(
    settings,
    `Listen 127.0.0.1\nPort ${port}\nBasicAuth reach open-sesame\nLogFile "${log}"\nLogLevel Info\n` +
      `Filter "${filter}"\nFilterDefaultDeny Yes\n`,
  );
  const logged = (): string => (existsSync(log) ? readFileSync(log, "utf8") : "");
  const daemon = await startDaemon({
    command: "tinyproxy",
    args: ["-d", "-c", settings],
    folder,
    ready: async () => logged().includes("Accepting connections"),
  });
  return {
    port,
    url: `http://reach:open%2Dsesame@127.0.0.1:${port}`,
    tunnels: () => [...logged().matchAll(/: CONNECT (\S+) HTTP/g)].map((match) => match[1] as string),
    stop: daemon.stop,
  };
}
