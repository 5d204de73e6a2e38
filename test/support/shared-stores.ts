import { startEtcd } from "./etcd.js";
import { startPooler } from "./pooler.js";
import { startPostgres } from "./postgres.js";
import { missing } from "./programs.js";

/** One etcd and one PostgreSQL for the whole run. Each test takes a key prefix and a database of its own. */
export default async function setup() {
  // Several projects of one run ask for them.
  if (process.env.REACH_TEST_ETCD || missing("etcd", "postgres")) return undefined;
  const [etcd, postgres] = await Promise.all([startEtcd(), startPostgres()]);
  process.env.REACH_TEST_ETCD = etcd.url;
  // REACH_TEST_POOLER=transaction puts PgBouncer between the servers and their databases.
  const mode = process.env.REACH_TEST_POOLER;
  const pooler = mode ? await startPooler(postgres, mode) : undefined;
  process.env.REACH_TEST_POSTGRES = (pooler ?? postgres).url;
  return async () => void (await Promise.all([etcd.stop(), postgres.stop(), pooler?.stop()]));
}
