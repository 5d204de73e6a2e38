import { createHash } from "node:crypto";
import { QdrantClient, type Schemas } from "@qdrant/js-client-rest";
import { v5 as uuidOf } from "uuid";
import { messageOf, Refusal } from "../../base/errors.js";
import type { Logger } from "../../telemetry/log.js";
import type { VectorModel, VectorSpace, Vectors } from "../vectors.js";
import type { QdrantSettings } from "./settings.js";

// Small enough for the caps that strict mode is usually given.
const BATCH = 100;
const ID_NAMESPACE = "6f1d0c0e-52b4-4b0a-9d57-3a8f3c1e7a42";
/** A collection of its own holds, for each model's collection, the time until which it is kept. */
const MARKS: VectorModel = { model: "models", dimensions: 1 };
// The API key must not follow a redirect. The client's dispatcher is from an undici that newer Nodes' fetch rejects,
// so Node's own is used.
const REQUEST = { redirect: "error", dispatcher: undefined } as const;

/** The Vectors that replicas share. Nothing is sent until the first use, so Qdrant may be down at start. */
export async function openQdrantVectors(settings: QdrantSettings, log: Logger): Promise<Vectors> {
  const api = connect(settings);
  const prepared = new Map<string, Promise<void>>();

  async function prepare(collection_name: string, size: number): Promise<void> {
    const { data } = await api.collectionExists({ collection_name }, REQUEST);
    if (!data.result) throw new Error("the answer is not Qdrant's");
    if (!data.result.exists) {
      // Cosine would rescale what is stored. The router searches its own copy, so no graph is built.
      const vectors = { size, distance: "Dot", on_disk: true } as const;
      await api.createCollection({ collection_name, vectors, hnsw_config: { m: 0 } }, REQUEST).catch(async (error) => {
        // Another replica may have been quicker.
        if (!(await api.collectionExists({ collection_name }, REQUEST)).data.result?.exists) throw error;
      });
      log.info({ collection: collection_name }, "created a Qdrant collection");
    }
    const field_schema = { type: "keyword", is_tenant: true } as const;
    await api.createFieldIndex({ collection_name, field_name: "tenant", field_schema, wait: true }, REQUEST);
  }

  /** Runs `work` on the model's collection, and once more if that was wiped or replaced meanwhile. */
  async function inCollection<T>(space: VectorModel, work: (name: string) => Promise<T>, again = true): Promise<T> {
    const name = collectionOf(settings.collection_prefix, space);
    try {
      if (!prepared.has(name)) prepared.set(name, prepare(name, space.dimensions));
      await prepared.get(name);
      return await work(name);
    } catch (cause) {
      prepared.delete(name);
      const { status } = cause as { status?: number };
      if (again && (status === 404 || status === 400)) return inCollection(space, work, false);
      throw new Refusal("index_unavailable", explain(status), { retryAfterMs: 1000 }, { cause });
    }
  }

  async function* scroll<Found = Point>(
    collection_name: string,
    filter: Schemas["Filter"] | undefined,
    with_vector: boolean,
  ) {
    let offset: Schemas["ScrollRequest"]["offset"];
    do {
      const request = { collection_name, filter, offset, limit: BATCH, with_payload: true, with_vector };
      const { result } = (await api.scrollPoints(request, REQUEST)).data;
      if (!result) throw new Error("the answer is not Qdrant's");
      yield* result.points as Found[];
      offset = result.next_page_offset;
    } while (offset);
  }

  async function collectRetired(marks: string, inUse: VectorModel | undefined, keepMs: number): Promise<number> {
    const prefix = settings.collection_prefix;
    const now = Date.now();
    const keptUntil = new Map<string, number>();
    for await (const { payload } of scroll<Mark>(marks, undefined, false)) {
      keptUntil.set(payload.collection, payload.keep_until);
    }
    const stored = (await api.getCollections({}, REQUEST)).data.result?.collections.map(({ name }) => name) ?? [];
    const unmarked = stored.filter((name) => name !== marks && !keptUntil.has(name) && isOwnCollection(prefix, name));
    const marked = [...new Set([...unmarked, ...(inUse ? [collectionOf(prefix, inUse)] : [])])];
    for (const batch of batches(marked)) {
      const points: Mark[] = batch.map((collection) => ({
        id: uuidOf(collection, ID_NAMESPACE),
        vector: [0],
        payload: { collection, keep_until: now + keepMs },
      }));
      await api.upsertPoints({ collection_name: marks, points, wait: true }, REQUEST);
    }
    const retired = [...keptUntil].flatMap(([name, until]) => (until < now && !marked.includes(name) ? name : []));
    for (const name of retired) {
      if (stored.includes(name)) await api.deleteCollection({ collection_name: name }, REQUEST);
      const filter = { must: [{ has_id: [uuidOf(name, ID_NAMESPACE)] }] };
      await api.deletePoints({ collection_name: marks, filter, wait: true }, REQUEST);
    }
    return retired.length;
  }

  return {
    collectRetired: (inUse, keepMs) => inCollection(MARKS, (marks) => collectRetired(marks, inUse, keepMs)),
    get: (space, hashes) =>
      inCollection(space, async (name) => {
        const found = new Map<string, Float32Array>();
        for (const batch of batches(hashes)) {
          for await (const { payload, vector } of scroll(name, filterOf(space, batch), true)) {
            found.set(payload.hash, Float32Array.from(vector));
          }
        }
        return found;
      }),
    put: (space, vectors) =>
      inCollection(space, async (collection_name) => {
        for (const batch of batches([...vectors])) {
          const points: Point[] = batch.map(([hash, vector]) => ({
            id: idOf(space, hash),
            vector: Array.from(vector),
            payload: { tenant: space.tenant, hash, put_at: Date.now() },
          }));
          await api.upsertPoints({ collection_name, points, wait: true }, REQUEST);
        }
      }),
    list: (space) =>
      inCollection(space, async (name) => {
        const times = new Map<string, number>();
        for await (const { payload } of scroll(name, filterOf(space), false)) times.set(payload.hash, payload.put_at);
        return times;
      }),
    delete: (space, hashes) =>
      inCollection(space, async (collection_name) => {
        for (const batch of batches(hashes)) {
          await api.deletePoints({ collection_name, filter: filterOf(space, batch), wait: true }, REQUEST);
        }
      }),
    erase: (tenant, hashes) =>
      inCollection(MARKS, async (marks) => {
        const stored = (await api.getCollections({}, REQUEST)).data.result?.collections ?? [];
        for (const { name: collection_name } of stored) {
          if (collection_name === marks || !isOwnCollection(settings.collection_prefix, collection_name)) continue;
          for (const batch of batches(hashes))
            await api.deletePoints({ collection_name, filter: filterOf({ tenant }, batch), wait: true }, REQUEST);
        }
      }),
    // The client has nothing to close, and its idle sockets keep no process alive.
    close: async () => {},
  };
}

/** Only reads. Throws, with the cause, unless Qdrant answers and takes the key. */
export async function checkQdrant(settings: QdrantSettings): Promise<void> {
  try {
    const { data } = await connect(settings).getCollections({}, REQUEST);
    if (!data.result?.collections) throw new Error("the answer is not Qdrant's");
  } catch (error) {
    const { status, cause } = error as { status?: number; cause?: NodeJS.ErrnoException };
    const why = status ? `it answered ${status}` : cause?.message || cause?.code || messageOf(error);
    throw new Error(`Cannot use Qdrant: ${why}`, { cause: error });
  }
}

function connect(settings: QdrantSettings): ReturnType<QdrantClient["api"]> {
  const { origin, pathname } = new URL(settings.url);
  return new QdrantClient({
    url: origin,
    port: null,
    prefix: pathname.replace(/\/+$/, ""),
    headers: { "api-key": settings.api_key },
    timeout: settings.timeout_ms,
    checkCompatibility: false,
  }).api();
}

type Point = { id: string; vector: number[]; payload: { tenant: string; hash: string; put_at: number } };
type Mark = { id: string; vector: number[]; payload: { collection: string; keep_until: number } };

function collectionOf(prefix: string, { model, dimensions }: VectorModel): string {
  const digest = createHash("sha256").update(model).digest("hex").slice(0, 12);
  return `${prefix}-${model.replace(/\W+/g, "-").slice(-64)}-${dimensions}-${digest}`;
}

/** Another Reach's prefix may start with this one's, so the name must also hold its model's digest. */
function isOwnCollection(prefix: string, name: string): boolean {
  const [, model, dimensions] = /^-(\w+)-(\d+)-\w+$/.exec(name.slice(prefix.length)) ?? [];
  return model !== undefined && collectionOf(prefix, { model, dimensions: Number(dimensions) }) === name;
}

function idOf({ tenant }: Pick<VectorSpace, "tenant">, hash: string): string {
  return uuidOf(`${hash}/${tenant}`, ID_NAMESPACE);
}

/** The tenant index only groups storage; it is this filter that keeps tenants apart. */
function filterOf(space: Pick<VectorSpace, "tenant">, hashes?: string[]): Schemas["Filter"] {
  const tenant = { key: "tenant", match: { value: space.tenant } };
  return { must: hashes ? [tenant, { has_id: hashes.map((hash) => idOf(space, hash)) }] : [tenant] };
}

function* batches<T>(items: T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += BATCH) yield items.slice(at, at + BATCH);
}

function explain(status: number | undefined): string {
  if (status === 401 || status === 403) return "Qdrant turned Reach down. An operator must check qdrant.api_key.";
  const what = status ? `answered with status ${status}` : "cannot be reached";
  return `Qdrant ${what}. Try again shortly; calls by name do not need it.`;
}
