import { X509Certificate } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { access, stat, statfs } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createCredentials } from "../adapters/credentials.js";
import { NO_SECRET } from "../adapters/secret.js";
import { messageOf } from "../base/errors.js";
import { readProxies } from "../base/outbound/proxies.js";
import { type Config, type ConfigSources, dataDirOf, loadConfig, readCertificate, readText } from "../config.js";
import { openModel } from "../routing/model/open-model.js";
import type { RouterOptions } from "../routing/router.js";
import { FORMAT as DIRECTORY_FORMAT } from "../stores/embedded/directory-file.js";
import { checkSqliteFile } from "../stores/embedded/inspect.js";
import { openEtcdDirectory } from "../stores/etcd/directory.js";
import { handoverObjection } from "../stores/handover.js";
import { inspectPostgres, inspectSqlite, type LedgerFacts } from "../stores/ledger/inspect.js";
import { FORMAT as LEDGER_FORMAT } from "../stores/ledger/migrations.js";
import { checkQdrant } from "../stores/qdrant/vectors.js";
import { createLogger } from "../telemetry/log.js";
import { checkSecretKey } from "./check-secret-key.js";

export interface Finding {
  check: string;
  verdict: "ok" | "warning" | "problem";
  message: string;
}

type Verdict = Omit<Finding, "check">;

const ok = (message: string): Verdict => ({ verdict: "ok", message });
const warning = (message: string): Verdict => ({ verdict: "warning", message });
const problem = (message: string): Verdict => ({ verdict: "problem", message });

const MAX_SKEW_MS = 1000;
const CERTIFICATE_WARNING_DAYS = 14;

/** Checks what a server with this configuration would need. It changes no store, so it is safe beside a running one. */
export async function* examine(
  sources: ConfigSources,
  onDownload: RouterOptions["onDownload"],
): AsyncGenerator<Finding> {
  let config: Config;
  try {
    config = await loadConfig(sources);
    createCredentials(config.credentials, async () => NO_SECRET);
    if (config.ca_file) await readText(config.ca_file);
  } catch (error) {
    return yield { check: "configuration", ...problem(messageOf(error)) };
  }
  const { etcd, postgres, qdrant } = config;
  const log = createLogger("silent");
  const ledgerFile = join(dataDirOf(config), "ledger.db");
  let facts: LedgerFacts | undefined;

  const checks: Record<string, [run: () => Promise<Verdict>, fix: string] | undefined> = {
    configuration: [async () => judgeExposure(config), ""],
    proxy: Object.entries(sources.env).some(([name, value]) => value && /^https?_proxy$/i.test(name))
      ? [async () => judgeProxies(sources.env), ""]
      : undefined,
    certificate: config.tls && [() => checkCertificate(config), "Check the files under `tls`."],
    "data folder": postgres ? undefined : [() => checkFolder(config), "Choose a writable folder with --data."],
    ledger: [
      async () => {
        if (!postgres && existsSync(ledgerFile)) checkSqliteFile(ledgerFile);
        const objection = postgres ? undefined : handoverObjection(dataDirOf(config));
        facts = postgres
          ? await inspectPostgres(postgres.url)
          : existsSync(ledgerFile)
            ? await inspectSqlite(ledgerFile)
            : undefined;
        return objection ? problem(objection) : judgeLedger(facts);
      },
      postgres ? "Check REACH_POSTGRES_URL, and that the database is up." : "Restore a backup with `reach restore`.",
    ],
    failover: postgres && [async () => judgeFailover(facts), ""],
    directory: etcd
      ? undefined
      : [async () => checkDirectory(dataDirOf(config), facts), "Restore a backup with `reach restore`."],
    etcd: etcd && [
      async () => {
        await (await openEtcdDirectory({ ...etcd, start_timeout_seconds: 5, keep_history_seconds: 0 }, log)).close();
        return ok("It answers, and the prefix can be read.");
      },
      "Check REACH_ETCD_URLS and the settings under `etcd`.",
    ],
    "secret key": [() => checkSecretKey(config), ""],
    qdrant: qdrant && [
      async () => {
        await checkQdrant(qdrant);
        return ok("It answers.");
      },
      "Check REACH_QDRANT_URL and REACH_QDRANT_API_KEY.",
    ],
    model: [
      async () => {
        if (config.routing.model === "none")
          return warning("Intents are matched by words alone. Unset REACH_MODEL to use the default model.");
        const model = await openModel(config.routing, { onDownload });
        await model.close();
        return ok(`${model.name} loads and runs.`);
      },
      "Run `reach model pull` where the hub can be reached, or set HF_ENDPOINT to a mirror or REACH_MODEL to a folder.",
    ],
    clock: [async () => judgeClock(facts), ""],
  };
  for (const [check, how] of Object.entries(checks)) {
    if (!how) continue;
    const [run, fix] = how;
    yield {
      check,
      ...(await run().catch((error) => problem(`${(messageOf(error) || error.code).replace(/\.?$/, ".")} ${fix}`))),
    };
  }
}

function judgeExposure({ host, tls, public_url, internal_url }: Config): Verdict {
  if (/^(127\.|::1$|localhost$)/.test(host)) return ok("It is valid.");
  const url = public_url ?? internal_url;
  if (!url)
    return warning(
      `It listens on ${host} with no public_url, so endpoints elsewhere cannot call back. Set REACH_PUBLIC_URL.`,
    );
  return tls || url.startsWith("https:")
    ? ok("It is valid.")
    : warning(`It listens on ${host} without TLS, so tokens travel in the clear. Set \`tls\`.`);
}

/** Reads the variables, and contacts nothing. */
function judgeProxies(env: NodeJS.ProcessEnv): Verdict {
  const proxyFor = readProxies({ ...env, no_proxy: "", NO_PROXY: "" });
  const way = (secure: boolean): string => {
    const proxy = proxyFor({ host: "example.com", port: 443, secure });
    return proxy ? `through ${proxy.origin}` : "direct";
  };
  const exceptions = env.no_proxy || env.NO_PROXY ? "loopback, the stores and NO_PROXY" : "loopback and the stores";
  return ok(`Connections with TLS go ${way(true)} and the others ${way(false)}, except to ${exceptions}.`);
}

async function checkCertificate(config: Config): Promise<Verdict> {
  const until = new Date(new X509Certificate((await readCertificate(config))?.cert ?? "").validTo);
  const days = (until.getTime() - Date.now()) / 86_400_000;
  if (days < 0) return problem(`It expired at ${until.toISOString()}. Renew it.`);
  return days < CERTIFICATE_WARNING_DAYS
    ? warning(`It expires at ${until.toISOString()}. Renew it.`)
    : ok(`It is good until ${until.toISOString()}.`);
}

async function checkFolder(config: Config): Promise<Verdict> {
  const folder = dataDirOf(config);
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  await access(existing, constants.W_OK);
  const [{ bavail, bsize }, entry] = [await statfs(existing), await stat(existing)];
  const free = `${Math.floor((bavail * bsize) / 2 ** 20)} MiB`;
  if (!entry.isDirectory()) return problem(`${existing} is not a folder. Choose one with --data.`);
  if (bavail * bsize < config.limits.disk_reserve_bytes) {
    return problem(
      `Only ${free} are free, which is under limits.disk_reserve_bytes, so calls are refused. Free some space.`,
    );
  }
  if (existing === folder && process.platform !== "win32" && (entry.mode & 0o022) !== 0) {
    return warning(`Other users can write to ${folder}. Run chmod 700 on it.`);
  }
  if (existing === folder) return ok(`${folder} has ${free} free.`);
  return warning(`${folder} does not exist. The first start creates it, on a disk with ${free} free.`);
}

function checkDirectory(folder: string, ledger: LedgerFacts | undefined): Verdict {
  const file = join(folder, "directory.db");
  const format = existsSync(file) ? checkSqliteFile(file) : 0;
  if (format > DIRECTORY_FORMAT) return problem(`It has format ${format}, from a later release. Run that release.`);
  if (format > 0) return ok(`It has format ${format}.`);
  if (ledger?.lastWriteAt) throw new Error(`${file} is missing or empty, though the Ledger beside it has been used`);
  return ok("It is empty; the first start sets it up.");
}

function judgeLedger(facts: LedgerFacts | undefined): Verdict {
  const { server_encoding = "UTF8", fsync, transaction_read_only } = facts?.postgres?.settings ?? {};
  if (facts?.readable === false)
    return problem(`It has format ${facts.format}, from a later release. Run that release.`);
  if (server_encoding !== "UTF8") return problem(`The database's encoding is ${server_encoding}. Create it as UTF8.`);
  if (transaction_read_only === "on")
    return problem("The database is read-only. Point REACH_POSTGRES_URL at the primary.");
  if (fsync === "off")
    return problem("PostgreSQL runs with fsync off, so a crash can lose acknowledged calls. Turn it on.");
  if (facts?.format && facts.format < LEDGER_FORMAT)
    return warning(
      `It has format ${facts.format}. The next start migrates it to format ${LEDGER_FORMAT}, which earlier releases cannot open. Take a backup and stop every older replica first.`,
    );
  return ok(facts?.format ? `It has format ${facts.format}.` : "It is empty; the first start sets it up.");
}

function judgeFailover(facts: LedgerFacts | undefined): Verdict {
  if (!facts?.postgres) return warning("It cannot be judged until PostgreSQL answers.");
  const [replaced] = facts.postgres.replaced;
  if (replaced)
    return problem(`${replaced} is an old primary that still takes writes. Stop it, and rebuild it as a standby.`);
  if (facts.postgres.settings.synchronous_standby_names) return ok("Every commit waits for a standby.");
  return warning(
    "Commits wait for no standby, so a failover to one can lose acknowledged calls. Set synchronous_standby_names, unless your service replicates the disk itself.",
  );
}

function judgeClock(facts: LedgerFacts | undefined): Verdict {
  const skewMs = facts?.postgres?.clockSkewMs ?? 0;
  if (skewMs > MAX_SKEW_MS)
    return warning(`It is ${skewMs} ms from PostgreSQL's, which moves token expiry and signatures. Run NTP on both.`);
  if (!facts?.lastWriteAt && !facts?.postgres) return ok("There is no Ledger to compare it with yet.");
  if (facts.lastWriteAt <= Date.now() + MAX_SKEW_MS) return ok("It agrees with the Ledger.");
  return problem(
    `The Ledger was last written at ${new Date(facts.lastWriteAt).toISOString()}, which is in the future. Set the clock.`,
  );
}
