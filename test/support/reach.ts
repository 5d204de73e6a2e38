import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { inheritEnvironment } from "./environment.js";
import { freePort } from "./ports.js";
import { type ServerProcess, startServerProcess } from "./server-process.js";

export const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));

/** True in the run of test/e2e that uses etcd and PostgreSQL. */
export const onCluster = process.env.REACH_TEST_STORES === "cluster" && Boolean(process.env.REACH_TEST_ETCD);

// biome-ignore lint/suspicious/noExplicitAny: tests look into whatever the server answered
type Loose = any;

export interface Answer {
  status: number;
  headers: Headers;
  text: string;
  body: Loose;
}

/** One token's ways into one server. */
export interface Agent {
  token: string;
  client: ReachClient;
  /** A string body is sent as it is. */
  post(path: string, body?: unknown, headers?: Record<string, string>): Promise<Answer>;
  get(path: string): Promise<Answer>;
  invoke(body: unknown): Promise<Answer>;
  /** Applies declarations, given as objects or as a file's text. */
  apply(declarations: unknown, options?: { prune?: boolean; dryRun?: boolean }): ReturnType<ReachClient["apply"]>;
  cli(...args: string[]): Promise<{ code: number; stdout: string; stderr: string }>;
}

export interface TestReach extends ServerProcess {
  url: string;
  port: number;
  dataDir: string;
  configFile: string;
  operator: Agent;
  as(token: string): Agent;
  /** Makes a token. */
  agent(name: string, rights?: Rights): Promise<Agent>;
  /** The value of one series, such as `reach_messages_total{kind="invoke"}`. */
  metric(series: string): Promise<number>;
}

export interface Rights {
  tenant?: string;
  roles?: string[];
  scopes?: string[];
  provide?: string[];
  hosts?: string[];
  approve?: string[];
}

export interface ReachOptions {
  /** The server's configuration. Give replicas of one cluster the same `clusterConfig()`. */
  config?: Loose;
  env?: Record<string, string>;
  /** By default intents are matched by words, which starts at once. */
  model?: boolean;
  /** By default the per-agent rate limit is lifted. */
  rateLimit?: boolean;
  dataDir?: string;
  /** Embedded stores even in the cluster run. */
  embedded?: boolean;
}

/** A new, empty network on the run's shared stores, or on the given ones. */
export async function clusterConfig(
  etcdUrl = process.env.REACH_TEST_ETCD,
  postgresUrl = process.env.REACH_TEST_POSTGRES,
) {
  const name = `reach_${randomUUID().replaceAll("-", "")}`;
  const client = new pg.Client(postgresUrl);
  await client.connect();
  await client.query(`create database ${name}`).finally(() => client.end());
  return {
    admin_token: `reach_${randomUUID()}`,
    secret_key: randomUUID(),
    etcd: { urls: [etcdUrl], prefix: `/${name}/` },
    postgres: { url: new URL(name, postgresUrl).href },
  };
}

/** A real `reach serve` process on a port and a data folder of its own. */
export async function startReach(options: ReachOptions = {}): Promise<TestReach> {
  const folder = mkdtempSync(join(tmpdir(), "reach-test-"));
  const [dataDir, configFile, home] = [
    options.dataDir ?? join(folder, "data"),
    join(folder, "reach.json"),
    join(folder, "home"),
  ];
  mkdirSync(home);
  const stores = onCluster && !options.embedded && !options.config?.etcd ? await clusterConfig() : {};
  writeFileSync(configFile, JSON.stringify({ ...stores, ...options.config }));
  const port = await freePort();
  const url = `${options.config?.tls ? "https" : "http"}://127.0.0.1:${port}`;
  const inherited = inheritEnvironment(/^(REACH_(?!MODEL)|OTEL_)/, { downloads: options.model });
  const env = { ...inherited, XDG_DATA_HOME: home, XDG_STATE_HOME: home, XDG_CONFIG_HOME: home };
  const server = await startServerProcess({
    args: [
      CLI,
      "serve",
      "--config",
      configFile,
      "--data",
      dataDir,
      "--port",
      `${port}`,
      ...(options.rateLimit ? [] : ["--rate-limit", "0"]),
    ],
    env: { ...env, ...(options.model ? {} : { REACH_MODEL: "none" }), ...options.env },
    ready: /Reach is listening/,
    folder,
  });

  function as(token: string): Agent {
    const client = new ReachClient({
      url,
      token,
      caFile: options.config?.tls?.cert_file,
      logger: { info() {}, warn() {} },
    });
    async function send(method: string, path: string, body?: unknown, headers = {}): Promise<Answer> {
      const response = await fetch(url + path, {
        method,
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      const text = await response.text();
      const isJson = response.headers.get("content-type")?.includes("json");
      return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
    }
    return {
      token,
      client,
      post: (path, body, headers) => send("POST", path, body, headers),
      get: (path) => send("GET", path),
      invoke: (body) => send("POST", "/v1/invoke", body),
      apply: (declarations, flags) =>
        client.apply(
          [{ name: "test.yaml", text: typeof declarations === "string" ? declarations : JSON.stringify(declarations) }],
          flags,
        ),
      cli: (...args) =>
        new Promise((resolve) => {
          const settings = { env: { ...env, REACH_URL: url, REACH_TOKEN: token }, maxBuffer: 1 << 28 };
          execFile(process.execPath, [CLI, ...args], settings, (error, stdout, stderr) =>
            resolve({ code: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
          ).stdin?.end();
        }),
    };
  }

  const operator = as(readFileSync(join(dataDir, "admin.token"), "utf8").trim());
  return {
    ...server,
    url,
    port,
    dataDir,
    configFile,
    operator,
    as,
    agent: async (agent, { tenant, ...grants } = {}) =>
      as((await operator.client.rpc.admin.createToken({ agent, tenant, grants })).secret),
    async metric(series) {
      const line = (await operator.get("/metrics")).text.split("\n").find((one) => one.startsWith(`${series} `));
      if (!line) throw new Error(`/metrics has no series ${series}`);
      return Number(line.slice(series.length));
    },
  };
}
