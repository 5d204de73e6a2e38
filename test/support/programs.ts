import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, delimiter, join } from "node:path";

/** The conda-forge package that holds each program. */
const PACKAGES = {
  etcd: "etcd",
  etcdctl: "etcd",
  postgres: "postgresql",
  grpcurl: "grpcurl",
  helm: "kubernetes-helm",
  "kube-apiserver": "kubernetes-server",
  "docker-compose": "docker-compose",
  openssl: "openssl",
  go: "go",
  wrk: "wrk",
} as const;

// conda-forge's Prometheus comes without promtool, so Debian's is unpacked, which needs no root.
const UNPACK_PROMTOOL = `mkdir -p "$0/apt/lists/partial" && cd "$0/apt" &&
  get() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"; } &&
  get update && { get download promtool || get download prometheus; } && dpkg -x ./*.deb . &&
  mkdir ../bin && mv usr/bin/promtool ../bin && rm -r "$0/apt"`;

export type Program = keyof typeof PACKAGES | "promtool";

/** All but the one that only the benchmarks use. */
export const TEST_PROGRAMS = [...Object.keys(PACKAGES).filter((name) => name !== "wrk"), "promtool"] as Program[];

// Beside the real node_modules, so that checkouts which share their packages share their programs too.
const TOOLS =
  process.env.REACH_TEST_TOOLS ?? join(createRequire(import.meta.url).resolve("pg/package.json"), "../../../.tools");

export function onPath(name: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((file) => existsSync(file));
}

/**
 * The folder `name` among the tools, filled by `commands` if it is missing; undefined when one of them fails. Each
 * process fills a folder of its own and publishes it with a link, so none ever sees half an install.
 */
export function installOnce(name: string, commands: (folder: string) => [string, ...string[]][]): string | undefined {
  const link = join(TOOLS, name);
  if (existsSync(link)) return link;
  mkdirSync(TOOLS, { recursive: true });
  const scratch = mkdtempSync(`${link}-`);
  const folder = join(scratch, "env");
  const installed = commands(folder).every(([command, ...args]) => {
    const { status, stderr, error } = spawnSync(command, args, { encoding: "utf8", timeout: 600_000 });
    if (status !== 0) console.warn(`Installing ${name} failed: ${error?.message ?? stderr.slice(-2000)}`);
    return status === 0;
  });
  try {
    if (installed) symlinkSync(join(basename(scratch), "env"), link);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  if (!existsSync(link)) rmSync(scratch, { recursive: true });
  else if (!installed || realpathSync(link) !== realpathSync(folder)) rmSync(scratch, { recursive: true });
  return existsSync(link) ? link : undefined;
}

/** The program's path: from PATH, else installed with micromamba; undefined when neither is possible. */
export function findProgram(name: Program): string | undefined {
  if (name === "promtool") return onPath(name) ?? unpackPromtool();
  const found = [onPath(name), join(TOOLS, PACKAGES[name], "bin", name)].find((file) => file && existsSync(file));
  if (found || !onPath("micromamba")) return found;
  const folder = installOnce(PACKAGES[name], (prefix) => [
    ["micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", PACKAGES[name]],
  ]);
  return folder && existsSync(join(folder, "bin", name)) ? join(folder, "bin", name) : undefined;
}

function unpackPromtool(): string | undefined {
  const folder = onPath("apt-get") && installOnce("promtool", (prefix) => [["sh", "-c", UNPACK_PROMTOOL, prefix]]);
  return folder && join(folder, "bin/promtool");
}

export function requireProgram(name: Program): string {
  const path = findProgram(name);
  if (!path) throw new Error(advice(name));
  return path;
}

/** For `describe.skipIf(missing("etcd", "postgres"))`. */
export function missing(...names: Program[]): boolean {
  const absent = names.filter((name) => !findProgram(name));
  return absent.length > 0 && skipBecause(absent.map(advice).join(" "));
}

/** Says why tests are skipped. Under CI, skips.ts then fails the run. */
export function skipBecause(reason: string): true {
  console.warn(`Skipping tests: ${reason}`);
  return true;
}

function advice(name: Program): string {
  if (name === "promtool") return "promtool was not found. It comes with Prometheus; put it on PATH.";
  return `${name} was not found. Put it on PATH, or install micromamba, which fetches the package ${PACKAGES[name]}.`;
}
