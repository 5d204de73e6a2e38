import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Daemon, startDaemon } from "./daemon.js";
import { freePort } from "./ports.js";
import { onPath, requireProgram } from "./programs.js";

const run = promisify(execFile);

export interface TestEtcd extends Daemon {
  url: string;
  port: number;
  /** Runs etcdctl against this member and returns what it printed. */
  ctl(...args: string[]): Promise<string>;
  /** Drops all history before the current revision. */
  compact(): Promise<void>;
  /** Takes a snapshot. The function returned crashes etcd and brings it back from that snapshot. */
  snapshot(): Promise<() => Promise<void>>;
}

export interface EtcdOptions {
  /** Further flags for etcd. With `--cert-file` it serves TLS. */
  flags?: string[];
}

/** A real etcd with its default limits. */
export async function startEtcd(options: EtcdOptions = {}): Promise<TestEtcd> {
  const peer = `http://127.0.0.1:${await freePort()}`;
  return startMember("m0", peer, `m0=${peer}`, ["--heartbeat-interval=20", "--election-timeout=200"], options);
}

export async function startEtcdCluster(size = 3, options: EtcdOptions = {}): Promise<TestEtcd[]> {
  const peers = await Promise.all(Array.from({ length: size }, async () => `http://127.0.0.1:${await freePort()}`));
  const cluster = peers.map((peer, index) => `m${index}=${peer}`).join(",");
  return Promise.all(peers.map((peer, index) => startMember(`m${index}`, peer, cluster, [], options)));
}

async function startMember(
  name: string,
  peer: string,
  cluster: string,
  timing: string[],
  { flags = [] }: EtcdOptions,
): Promise<TestEtcd> {
  const folder = mkdtempSync(join(tmpdir(), "reach-etcd-"));
  const data = join(folder, "data");
  const port = await freePort();
  const health = `http://127.0.0.1:${await freePort()}`;
  const url = `${flags.some((flag) => flag.startsWith("--cert-file")) ? "https" : "http"}://127.0.0.1:${port}`;
  const identity = [
    `--name=${name}`,
    `--data-dir=${data}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=${cluster}`,
  ];
  const daemon = await startDaemon({
    command: requireProgram("etcd"),
    args: [
      ...identity,
      ...timing,
      `--listen-peer-urls=${peer}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-metrics-urls=${health}`,
      "--log-level=error",
      ...flags,
    ],
    folder,
    ready: async () => (await fetch(`${health}/health?exclude=NOSPACE`, { signal: AbortSignal.timeout(2000) })).ok,
  });
  const ctl = async (...args: string[]) =>
    (await run(requireProgram("etcdctl"), [`--endpoints=${url}`, "--command-timeout=60s", ...args])).stdout;
  let snapshots = 0;
  return {
    ...daemon,
    url,
    port,
    ctl,
    async compact() {
      const { header } = JSON.parse(await ctl("get", "any", "-w", "json"));
      await ctl("compact", "--physical", String(header.revision));
    },
    async snapshot() {
      const file = join(folder, `snapshot-${++snapshots}`);
      await ctl("snapshot", "save", file);
      return async () => {
        await daemon.kill();
        rmSync(data, { recursive: true });
        // etcd 3.6 restores with etcdutl alone, which 3.4 does not have.
        await run(onPath("etcdutl") ?? requireProgram("etcdctl"), ["snapshot", "restore", file, ...identity]);
        await daemon.restart();
      };
    },
  };
}
