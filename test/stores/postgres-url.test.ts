import { chmodSync, chownSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { connectToPrimary } from "../../src/stores/ledger/postgres/primary.js";
import { parsePostgresUrl } from "../../src/stores/ledger/postgres/url.js";
import { selfSigned } from "../support/certificate.js";
import { freePort } from "../support/ports.js";
import { startPostgres, type TestPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";

const parse = (url: string, env = {}) => parsePostgresUrl(url, env);

test.each([
  ["postgresql://", [["localhost", 5432]]],
  [
    "postgres://a,b:6432,[::1]:7/reach",
    [
      ["a", 5432],
      ["b", 6432],
      ["::1", 7],
    ],
  ],
  [
    "postgres:///reach?host=a,b&port=6432",
    [
      ["a", 6432],
      ["b", 6432],
    ],
  ],
  ["postgres://%2Frun%2Fpostgresql/reach", [["/run/postgresql", 5432]]],
])("%s names its servers", (url, servers) => {
  expect(parse(url).servers.map(({ host, port }) => [host, port])).toEqual(servers);
});

test("the URL comes before libpq's variables, and a plus stays a plus", () => {
  const env = { PGSSLMODE: "verify-full", PGUSER: "other" };
  expect(parse("postgres://reach@db/x?password=a+b#c", env).settings).toMatchObject({
    user: "reach",
    password: "a+b#c",
    sslmode: "verify-full",
  });
});

test.each([
  ["postgres://db/x?sslmod=require", "the parameter sslmod"],
  ["postgres://db/x?sslmode=no-verify", "sslmode=no-verify"],
  ["postgres://db/x?target_session_attrs=standby", "must be on the primary"],
  ["postgres://reach:se%cret@db/x", "%25"],
  ["postgres://reach:se/cret@db/x", "%2F"],
  ["postgres://::1/x", "brackets"],
  ["postgres://a,b,c/x?port=1,2", "3 hosts but 2 ports"],
  ["host=db dbname=x", "must start with postgres://"],
])("%s is refused with its cause", (url, cause) => {
  expect(() => parse(url)).toThrow(cause);
  expect(() => parse(url)).not.toThrow("cret");
});

test("any user, password and database come back as they were written", () => {
  const text = fc.string({ unit: "grapheme", minLength: 1 });
  const property = fc.property(text, text, text, (user, password, dbname) => {
    const [a, b, c] = [user, password, dbname].map(encodeURIComponent);
    expect(parse(`postgres://${a}:${b}@one,two/${c}`).settings).toMatchObject({ user, password, dbname });
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

describe.skipIf(missing("postgres"))("against a server with a private certificate", () => {
  const folder = mkdtempSync(join(tmpdir(), "reach-tls-"));
  const { cert_file, key_file } = selfSigned(folder);
  let postgres: TestPostgres;

  /** Whether the connection is encrypted, or why there is none. */
  async function connect(url: string): Promise<boolean | string> {
    try {
      const { client } = await connectToPrimary(url);
      const { rows } = await client.query("select ssl from pg_stat_ssl where pid = pg_backend_pid()");
      await client.end();
      return rows[0].ssl;
    } catch (error) {
      return (error as Error).message;
    }
  }

  beforeAll(async () => {
    postgres = await startPostgres();
    expect([await connect(postgres.url), await connect(`${postgres.url}?sslmode=require`)]).toEqual([
      false,
      expect.stringContaining("SSL"),
    ]);
    const client = new pg.Client(postgres.url);
    await client.connect();
    const { data_directory } = (await client.query("show data_directory")).rows[0];
    const { uid, gid } = statSync(data_directory);
    chownSync(key_file, uid, gid);
    chmodSync(folder, 0o755);
    writeFileSync(join(data_directory, "pg_hba.conf"), "host all bound all scram-sha-256\nhost all all all trust\n");
    await client.query("create user bound password 'secret'");
    for (const setting of ["ssl = on", `ssl_cert_file = '${cert_file}'`, `ssl_key_file = '${key_file}'`])
      await client.query(`alter system set ${setting}`);
    await client.query("select pg_reload_conf()");
    await client.end();
    await vi.waitUntil(() => connect(postgres.url), { timeout: 30_000 });
  });
  afterAll(async () => {
    await postgres.stop();
    rmSync(folder, { recursive: true });
  });

  test.each([
    ["sslmode=disable", false],
    ["sslmode=allow", false],
    ["sslmode=require", true],
    ["sslmode=verify-full", expect.stringContaining("self-signed")],
    [`sslmode=verify-full&sslrootcert=${cert_file}`, true],
    [`sslmode=verify-ca&sslrootcert=${cert_file}`, true],
    ["sslmode=require&sslrootcert=/no/such/file", expect.stringContaining("sslrootcert cannot be read")],
    ["channel_binding=require&user=bound&password=secret", true],
    ["channel_binding=require&user=bound&password=secret&sslmode=disable", expect.stringContaining("did not bind")],
    ["channel_binding=require", expect.stringContaining("did not bind")],
    ["user=bound&password=wrong", expect.stringContaining("password authentication failed")],
  ])("%s", async (query, outcome) => {
    expect(await connect(`${postgres.url}?${query}`)).toEqual(outcome);
  });

  test("a host that is down is passed over, and named if all are", async () => {
    const down = `127.0.0.1:${await freePort()}`;
    expect(
      await connect(`postgres://reach@${down},127.0.0.1:${postgres.port}/postgres?target_session_attrs=read-write`),
    ).toBe(true);
    expect(await connect(`postgres://reach@${down}/postgres`)).toContain(`${down}: connect ECONNREFUSED`);
  });
});
