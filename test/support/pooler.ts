import { chmodSync, existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { type Daemon, startDaemon } from "./daemon.js";
import { freePort } from "./ports.js";
import { onPath, skipBecause } from "./programs.js";

const program = () => onPath("pgbouncer") ?? (existsSync("/usr/sbin/pgbouncer") ? "/usr/sbin/pgbouncer" : undefined);

export const missingPooler = (): boolean => !program() && skipBecause("pgbouncer was not found. Put it on PATH.");

/** A real PgBouncer in front of all of a server's databases. */
export async function startPooler(
  postgres: { port: number },
  mode: string,
): Promise<Daemon & { url: string; port: number }> {
  const folder = mkdtempSync(join(tmpdir(), "reach-pooler-"));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const url = `postgres://reach@127.0.0.1:${port}/postgres`;
  const settings = [
    "[databases]",
    `* = host=127.0.0.1 port=${postgres.port} user=reach`,
    "[pgbouncer]",
    `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =`,
    `auth_type = any\npool_mode = ${mode}\nmax_client_conn = 1000\nserver_idle_timeout = 5`,
  ];
  writeFileSync(join(folder, "pgbouncer.ini"), settings.join("\n"));
  const daemon = await startDaemon({
    command: program() as string,
    // PgBouncer refuses to run as root.
    args: [...(process.getuid?.() === 0 ? ["-u", "nobody"] : []), join(folder, "pgbouncer.ini")],
    folder,
    async ready() {
      const client = new pg.Client(url).on("error", () => {});
      await client.connect();
      await client.end();
      return true;
    },
  });
  return { ...daemon, url, port };
}
