import { join } from "node:path";
import type { Logger } from "../telemetry/log.js";
import type { Directory } from "./directory.js";
import type { EtcdSettings } from "./etcd/settings.js";
import { requireOwnQueue } from "./handover.js";
import type { Ledger } from "./ledger/ledger.js";
import { openLedger } from "./ledger/open-ledger.js";
import { describeServer, parsePostgresUrl } from "./ledger/postgres/url.js";
import type { QdrantSettings } from "./qdrant/settings.js";
import type { Vectors } from "./vectors.js";

export interface StoreSettings {
  etcd?: EtcdSettings;
  postgres?: { url: string };
  qdrant?: QdrantSettings;
}

/** Opens the configured back end of each store, and loads only those drivers. `folder` holds the embedded ones. */
export async function openStores(
  { etcd, postgres, qdrant }: StoreSettings,
  folder: string | undefined,
  log: Logger,
  closeLater: (close: () => Promise<void>) => void,
): Promise<{ directory: Directory; ledger: Ledger; vectors: Vectors | undefined }> {
  const file = (name: string): string => join(folder as string, name);
  async function owned<Store extends { close(): Promise<void> }>(opening: Promise<Store>): Promise<Store> {
    const store = await opening;
    closeLater(() => store.close());
    return store;
  }

  if (!postgres) requireOwnQueue(folder as string);
  const driver = postgres
    ? (await import("./ledger/postgres/driver.js")).createPostgresDriver(postgres.url, log)
    : (await import("./ledger/sqlite/driver.js")).createSqliteDriver(file("ledger.db"));
  const ledger = await owned(openLedger(driver, postgres ? 30_000 : 0, log));
  const directory = await owned(
    etcd
      ? (await import("./etcd/directory.js")).openEtcdDirectory(etcd, log)
      : (await import("./embedded/directory.js")).openSqliteDirectory(file("directory.db")),
  );
  let vectors: Vectors | undefined;
  if (qdrant) vectors = await owned((await import("./qdrant/vectors.js")).openQdrantVectors(qdrant, log));
  else if (folder) vectors = await owned((await import("./embedded/vectors.js")).openSqliteVectors(file("vectors.db")));
  return { directory, ledger, vectors };
}

/** The stores' addresses, which no endpoint or callback may use. */
export function storeUrls({ etcd, postgres, qdrant }: StoreSettings): string[] {
  const servers = postgres ? parsePostgresUrl(postgres.url).servers.filter(({ host }) => !host.startsWith("/")) : [];
  const databases = servers.map((server) => `postgres://${describeServer(server)}`);
  return [...(etcd?.urls ?? []), ...databases, qdrant?.url].filter((url) => url !== undefined);
}
