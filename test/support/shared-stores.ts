import { startEtcd } from "./etcd.js";
import { startPostgres } from "./postgres.js";
import { missing } from "./programs.js";

/** One etcd and one PostgreSQL for the whole run. Each test takes a key prefix and a database of its own. */
export default async function setup() {
  if (missing("etcd", "postgres")) return undefined;
  const [etcd, postgres] = await Promise.all([startEtcd(), startPostgres()]);
  process.env.REACH_TEST_ETCD = etcd.url;
  process.env.REACH_TEST_POSTGRES = postgres.url;
  return async () => void (await Promise.all([etcd.stop(), postgres.stop()]));
}
