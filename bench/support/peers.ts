import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { startDaemon } from "../../test/support/daemon.js";
import { freePort } from "../../test/support/ports.js";
import { installOnce } from "../../test/support/programs.js";
import { INPUT_SCHEMA, PARAMS, startProgram, stopLater } from "./setup.js";

// The products that Reach is measured beside. They are installed into the ignored tools folder, bound to loopback and
// kept from reporting home.

export const CONTEXT_FORGE = "mcp-contextforge-gateway==1.0.7.post20260921";
export const RESTATE = ["@restatedev/restate-server@1.8.1", "@restatedev/restate-sdk@1.17.2"];

async function post(url: string, body: object, headers = {}): Promise<void> {
  const answer = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  if (!answer.ok) throw new Error(`${url} answered ${answer.status}: ${await answer.text()}`);
}

/** Under gunicorn with a worker for each core, and with the cache and logging that its tuning guide recommends. */
export async function startContextForge(toolUrl: string): Promise<{ url: string; headers: Record<string, string> }> {
  const venv = installOnce("contextforge", (prefix) => [
    ["python3", "-m", "venv", prefix],
    [join(prefix, "bin/pip"), "install", "-q", CONTEXT_FORGE],
  ]);
  if (!venv) throw new Error("ContextForge could not be installed; it needs Python 3.11.");
  const folder = mkdtempSync(join(tmpdir(), "reach-contextforge-"));
  const address = `127.0.0.1:${await freePort()}`;
  const secret = (): string => `Aa1!${randomBytes(32).toString("base64url")}`;
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    DATABASE_URL: `sqlite:///${folder}/gateway.db`,
    JWT_SECRET_KEY: secret(),
    AUTH_ENCRYPTION_SECRET: secret(),
    PLATFORM_ADMIN_PASSWORD: secret(),
    BASIC_AUTH_PASSWORD: secret(),
    DEFAULT_USER_PASSWORD: secret(),
    PASSWORD_CHANGE_ENFORCEMENT_ENABLED: "false",
    CACHE_TYPE: "memory",
    LOG_LEVEL: "ERROR",
    DISABLE_ACCESS_LOG: "true",
    COMPRESSION_ENABLED: "false",
    TOKEN_USAGE_LOGGING_ENABLED: "false",
    RATE_LIMITING_ENABLED: "false",
    RATE_LIMITING_REDIS_ENABLED: "false",
    SSRF_ALLOW_LOCALHOST: "true",
    OTEL_ENABLE_OBSERVABILITY: "false",
    MCPGATEWAY_CATALOG_ENABLED: "false",
    LLMCHAT_ENABLED: "false",
  };
  const python = join(venv, "bin/python");
  const options = { env, cwd: folder };
  const workers = [
    "-k",
    "uvicorn.workers.UvicornWorker",
    "-w",
    `${availableParallelism()}`,
    "--timeout",
    "600",
    "--preload",
  ];
  stopLater(
    await startDaemon({
      command: python,
      args: ["-m", "gunicorn", ...workers, "-b", address, "mcpgateway.main:app"],
      options,
      folder,
      ready: async () => (await fetch(`http://${address}/health`)).ok,
      signals: { shutdown: "SIGTERM", crash: "SIGQUIT" },
    }),
  );
  const mint = [
    "-m",
    "mcpgateway.utils.create_jwt_token",
    "--username",
    "admin@example.com",
    "--admin",
    "--exp",
    "600",
    "--secret",
    env.JWT_SECRET_KEY,
  ];
  const token = execFileSync(python, mint, { ...options, encoding: "utf8", stdio: "pipe" })
    .trim()
    .split("\n")
    .at(-1);
  const headers = { authorization: `Bearer ${token}` };
  const tool = {
    name: "echo",
    url: `${toolUrl}/echo`,
    integration_type: "REST",
    request_type: "POST",
    input_schema: INPUT_SCHEMA,
  };
  await post(`http://${address}/tools`, { tool }, headers);
  return { url: `http://${address}/mcp/`, headers };
}

/** One node under its default settings, with a service that calls the tool. Gives the handler's URL. */
export async function startRestate(toolUrl: string): Promise<string> {
  const installed = installOnce("restate", (prefix) => [
    ["npm", "install", "--ignore-scripts", "--prefix", prefix, ...RESTATE],
  ]);
  if (!installed) throw new Error("Restate could not be installed.");
  const folder = mkdtempSync(join(tmpdir(), "reach-restate-"));
  const [fabric, admin, ingress] = (await Promise.all([freePort(), freePort(), freePort()])).map(
    (port) => `127.0.0.1:${port}`,
  );
  const env = {
    DO_NOT_TRACK: "1",
    RESTATE_DISABLE_TELEMETRY: "true",
    RESTATE_LISTEN_MODE: "tcp",
    RESTATE_BIND_IP: "127.0.0.1",
    RESTATE_BIND_ADDRESS: fabric,
    RESTATE_ADVERTISED_HOST: "127.0.0.1",
    RESTATE_ADVERTISED_ADDRESS: `http://${fabric}`,
    RESTATE_ADMIN__BIND_ADDRESS: admin,
    RESTATE_INGRESS__BIND_ADDRESS: ingress,
    RESTATE_LOG_FILTER: "error",
  };
  stopLater(
    await startDaemon({
      command: join(
        installed,
        `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
      ),
      args: ["--no-logo"],
      options: { env, cwd: folder },
      folder,
      ready: async () =>
        (await fetch(`http://${admin}/health`)).ok && (await fetch(`http://${ingress}/restate/health`)).ok,
    }),
  );
  const uri = await startProgram("restate-service", (port) => [port, toolUrl, installed], { RESTATE_LOGGING: "ERROR" });
  await post(`http://${admin}/deployments`, { uri });
  const url = `http://${ingress}/tool/echo`;
  await post(url, PARAMS);
  return url;
}
