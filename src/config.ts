import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { z } from "zod";
import { accessSettings } from "./access/settings.js";
import { credentialSettings } from "./adapters/credential-settings.js";
import type { Certificate } from "./api/listener.js";
import { defaultDataDir } from "./base/data-dir.js";
import { messageOf, UserError } from "./base/errors.js";
import { limitSettings } from "./base/limits.js";
import { webhookSettings } from "./calls/receipts/webhook-sender.js";
import { nearNames } from "./declarations/names.js";
import { readSettingsFile } from "./declarations/settings-file.js";
import { federationSettings } from "./federation/settings.js";
import { mcpSettings } from "./registry/mcp-sync.js";
import { routingSettings } from "./routing/settings.js";
import { etcdSettings } from "./stores/etcd/settings.js";
import { retentionSettings } from "./stores/ledger/retention-loop.js";
import { qdrantSettings } from "./stores/qdrant/settings.js";
import { LEAST_SECRET_KEY_CHARS } from "./stores/sealing/secret-key.js";

const text = z.string().min(1);
const secretKey = z
  .string()
  .trim()
  .min(LEAST_SECRET_KEY_CHARS, `must be at least ${LEAST_SECRET_KEY_CHARS} characters`)
  .optional();
const baseUrl = z.url({ protocol: /^https?$/ }).transform((url) => url.replace(/\/+$/, ""));

export const configSchema = z
  .strictObject({
    host: text.default("127.0.0.1").describe("The address to listen on; `::` is every address, IPv4 and IPv6."),
    port: z.int().min(0).max(65_535).default(7400).describe("The one port; 0 picks a free one."),
    public_url: baseUrl
      .optional()
      .describe(
        "The address that the agent card and /openapi.json name. When unset: the one that each client used. If it has a path, your proxy must also pass on /.well-known/oauth-authorization-server/PATH.",
      ),
    internal_url: baseUrl
      .optional()
      .describe(
        "The address to which endpoints post their results. When unset: `public_url`, or the one it listens on.",
      ),
    data: text.optional().describe("The data folder. When unset: agent-reach in the user's data folder."),
    admin_token: z
      .string()
      .trim()
      .regex(/^[!-~]{8,}$/, "must be at least 8 characters of ASCII, with no space")
      .optional()
      .describe("The operator's token. When unset, the first start makes one and writes it to admin.token."),
    secret_key: secretKey.describe(
      "Seals the Directory's secrets: any text of 32 characters or more. A cluster needs one; an embedded server otherwise makes secret.key.",
    ),
    secret_key_file: text.optional().describe("A file that holds the secret key, in place of `secret_key`."),
    previous_secret_key: secretKey.describe("The secret key that is being replaced. It only opens."),
    log_level: z
      .enum(["debug", "info", "warn", "error", "silent"])
      .default("info")
      .describe("`debug` adds a line for each call that succeeds."),
    ca_file: text
      .optional()
      .describe("PEM certificates to trust, besides the usual ones, for endpoints, webhooks and issuers."),
    trace_url: text
      .regex(/^https?:\/\/.*\{trace_id\}/, "must be an http or https URL that holds {trace_id}")
      .optional()
      .describe("Where the console links a call's trace, such as https://jaeger.example.com/trace/{trace_id}."),
    tls: z
      .strictObject({
        cert_file: text.describe("The server's certificate chain, in PEM."),
        key_file: text.describe("Its key, in PEM."),
        ca_file: text.optional().describe("What commands on this machine trust. When unset: `cert_file`."),
      })
      .optional(),
    postgres: z
      .strictObject({
        url: text
          .regex(/^postgres(ql)?:\/\//, "must start with postgres://")
          .describe(
            "The Ledger's database, as psql would take it, with the `PG` variables as defaults. `sslmode` is `prefer` unless you set it.",
          ),
      })
      .optional(),
    etcd: etcdSettings.optional(),
    qdrant: qdrantSettings.optional(),
    routing: routingSettings.prefault({}),
    access: accessSettings.prefault({}),
    credentials: credentialSettings.prefault({}),
    federation: federationSettings.prefault({}),
    limits: limitSettings.prefault({}),
    retention: retentionSettings.prefault({}),
    webhooks: webhookSettings.prefault({}),
    mcp: mcpSettings.prefault({}),
    shutdown: z
      .strictObject({
        delay_seconds: z
          .number()
          .min(0)
          .max(3600)
          .default(0)
          .describe("How long to go on serving after /readyz turns, for load balancers to notice."),
        grace_seconds: z
          .number()
          .min(0)
          .max(86_400)
          .default(300)
          .describe(
            "The longest that it then waits for its attempts at endpoints. Each is awaited only until its own deadline.",
          ),
      })
      .prefault({}),
  })
  .refine((config) => !config.etcd === !config.postgres, {
    error: "A cluster needs both etcd and PostgreSQL: set REACH_ETCD_URLS and REACH_POSTGRES_URL, or neither.",
  })
  .refine((config) => !(config.secret_key && config.secret_key_file), {
    error:
      "Give the secret key once: as REACH_SECRET_KEY or secret_key, or as REACH_SECRET_KEY_FILE or secret_key_file.",
  });

export interface ConfigSources {
  file?: string;
  env: NodeJS.ProcessEnv;
  flags: { data?: string; host?: string; port?: number; rateLimit?: number };
}

export type Config = z.infer<typeof configSchema> & { sources: ConfigSources };

/** The setting that each variable overrides. */
export const VARIABLES: Record<string, string> = {
  REACH_ADMIN_TOKEN: "admin_token",
  REACH_SECRET_KEY: "secret_key",
  REACH_SECRET_KEY_FILE: "secret_key_file",
  REACH_PREVIOUS_SECRET_KEY: "previous_secret_key",
  REACH_PUBLIC_URL: "public_url",
  REACH_INTERNAL_URL: "internal_url",
  REACH_LOG_LEVEL: "log_level",
  REACH_POSTGRES_URL: "postgres.url",
  REACH_ETCD_URLS: "etcd.urls",
  REACH_ETCD_PASSWORD: "etcd.password",
  REACH_QDRANT_URL: "qdrant.url",
  REACH_QDRANT_API_KEY: "qdrant.api_key",
  REACH_MODEL: "routing.model",
};

/** Flags override variables, which override the file. Throws a UserError that says where a wrong value came from. */
export async function loadConfig(sources: ConfigSources): Promise<Config> {
  const { file, env, flags } = sources;
  const document = file === undefined ? undefined : await readSettingsFile(file);
  const raw = document?.values ?? {};

  const origins = new Map<string, string>();
  function override(origin: string, path: string, value: unknown): void {
    if (value === undefined || value === "") return;
    const [first = "", second] = path.split(".");
    raw[first] = second === undefined ? value : { ...(raw[first] as object), [second]: value };
    origins.set(path, origin);
  }
  for (const [name, path] of Object.entries(VARIABLES)) {
    override(
      name,
      path,
      name === "REACH_ETCD_URLS" && env[name] ? env[name].split(/[\s,]+/).filter(Boolean) : env[name],
    );
  }
  for (const flag of ["data", "host", "port"] as const) override(`--${flag}`, flag, flags[flag]);
  override("--rate-limit", "access.rate_limit", flags.rateLimit);

  const parsed = configSchema.safeParse(raw);
  if (parsed.success) return { ...parsed.data, sources };
  const problems = parsed.error.issues.map((issue) => {
    const unknown = issue.code === "unrecognized_keys" ? issue.keys[0] : undefined;
    const path = [...(issue.path as (string | number)[]), ...(unknown ? [unknown] : [])];
    const where = origins.get(path.slice(0, 2).join(".")) ?? (document && `${file}:${document.lineOf(path)}`);
    const near = unknown && nearNames(unknown, keysAt(issue.path), 1)[0]?.name;
    const advice = /[^\S ]/.test(unknown ?? "") ? "; it holds a no-break or wide space" : "";
    const message = unknown ? `is not a known key${advice}${near ? ` (did you mean ${near}?)` : ""}` : issue.message;
    if (issue.code === "custom" && path.length === 0) return message;
    return [where, [path.join("."), message].filter(Boolean).join(unknown ? " " : ": ")].filter(Boolean).join(": ");
  });
  throw new UserError(problems.join("\n"));
}

function keysAt(path: PropertyKey[]): string[] {
  let schema = z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }) as
    | z.core.JSONSchema.JSONSchema
    | undefined;
  for (const key of path) schema = (schema?.properties?.[String(key)] ?? schema?.items) as typeof schema;
  return Object.keys(schema?.properties ?? {});
}

export async function readText(file: string): Promise<string> {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  } catch (error) {
    throw new UserError(`Cannot read ${file} as UTF-8 text: ${messageOf(error)}`);
  }
}

export async function readCertificate({ tls }: Config): Promise<Certificate | undefined> {
  if (!tls) return undefined;
  const certificate = { cert: await readText(tls.cert_file), key: await readText(tls.key_file) };
  try {
    createSecureContext(certificate);
  } catch (error) {
    throw new UserError(`${tls.cert_file} and ${tls.key_file} are not a certificate and its key: ${messageOf(error)}`);
  }
  return certificate;
}

export function dataDirOf({ data, sources }: Config): string {
  return resolve(data ?? defaultDataDir(sources.env));
}
