import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { examine, type Finding } from "../../src/operations/doctor.js";
import { openSqliteVectors } from "../../src/stores/embedded/vectors.js";
import { qdrantSettings } from "../../src/stores/qdrant/settings.js";
import { openQdrantVectors } from "../../src/stores/qdrant/vectors.js";
import type { Vectors } from "../../src/stores/vectors.js";
import { missingQdrant, startQdrant, type TestQdrant } from "../support/qdrant.js";
import { startReach } from "../support/reach.js";
import { startTool } from "../support/tool.js";
import { closedLater, proxyTo, quiet, someVectors, space, tempFolder } from "./fixtures.js";

const unavailable = { reason: "index_unavailable" };
const openQdrant = (settings: object) => closedLater(openQdrantVectors(qdrantSettings.parse(settings), quiet));

describe("Vectors on SQLite", () => {
  contract(async () => {
    const file = join(tempFolder(), "vectors.db");
    return () => closedLater(openSqliteVectors(file));
  });
});

describe.skipIf(missingQdrant())("Vectors on Qdrant", () => {
  let qdrant: TestQdrant;
  beforeAll(async () => {
    qdrant = await startQdrant({ apiKey: "right-key" });
  });
  afterAll(() => qdrant.stop());
  contract(async () => {
    await qdrant.wipe();
    return () => openQdrant(qdrant.settings);
  });

  test("replicas that start together share one collection, and make it again when it is wiped", async () => {
    await qdrant.wipe();
    const [one, other] = [await openQdrant(qdrant.settings), await openQdrant(qdrant.settings)];
    await Promise.all([one.put(space, someVectors(2)), other.put(space, someVectors(3))]);
    expect((await one.list(space)).size).toBe(3);
    await qdrant.wipe();
    expect((await one.list(space)).size).toBe(0);
    await other.put(space, someVectors(1));
    expect((await one.list(space)).size).toBe(1);
  });

  test("a server makes its model's collection there, and routes", async () => {
    await qdrant.wipe();
    const tool = await startTool();
    onTestFinished(() => tool.stop());
    tool.endpoint("embeddings", ({ body }) => ({
      data: [body.input].flat().map((text: string, index: number) => ({ index, embedding: [1, text.length, 2] })),
    }));
    const routing = { endpoint: tool.url, model: "tiny" };
    const reach = await startReach({ model: true, config: { qdrant: qdrant.settings, routing } });
    onTestFinished(() => reach.stop());
    await reach.operator.apply([{ name: "note", description: "Takes a note", endpoint: tool.endpoint("note") }]);
    await expect.poll(reach.output).toMatch(/-3-\w+","msg":"created a Qdrant collection/);
    expect((await reach.operator.post("/v1/route", { intent: "take a note" })).status).toBe(200);
    expect(reach.output()).not.toMatch(/index_unavailable|cannot be reached/);
  });

  test("doctor only reads, and notices a wrong key", async () => {
    await qdrant.wipe();
    const headers = { "api-key": qdrant.settings.api_key ?? "" };
    const collections = async () => (await (await fetch(`${qdrant.url}/collections`, { headers })).json()).result;
    async function finding(key: string): Promise<Finding | undefined> {
      const env = { REACH_QDRANT_URL: qdrant.url, REACH_QDRANT_API_KEY: key };
      for await (const one of examine({ env, flags: { data: tempFolder() } }, () => {})) {
        if (one.check === "qdrant") return one;
      }
    }
    const before = await collections();
    expect(await finding(headers["api-key"])).toMatchObject({ verdict: "ok" });
    expect(await collections()).toEqual(before);
    if (!qdrant.settings.api_key) return;
    expect(await finding("wrong-key")).toMatchObject({ verdict: "problem", message: expect.stringMatching(/40[13]/) });
  });

  test("opens while Qdrant is down, says so, and recovers", async () => {
    await qdrant.wipe();
    await (await openQdrant(qdrant.settings)).put(space, someVectors(3));
    await qdrant.kill();
    const vectors = await openQdrant(qdrant.settings);
    await expect(vectors.get(space, [...someVectors(3).keys()])).rejects.toMatchObject(unavailable);
    await qdrant.restart();
    expect(await vectors.get(space, [...someVectors(3).keys()])).toEqual(someVectors(3));
  });

  test("never collects the vectors of a Reach whose prefix starts with its own", async () => {
    await qdrant.wipe();
    const collection_prefix = `${qdrant.settings.collection_prefix}-b`;
    const [own, other] = [
      await openQdrant(qdrant.settings),
      await openQdrant({ ...qdrant.settings, collection_prefix }),
    ];
    const used = { ...space, model: "0123abcd" };
    for (const vectors of [own, other]) await vectors.put(used, someVectors(2));
    await expect.poll(() => own.collectRetired(undefined, 0)).toBe(1);
    expect([(await own.list(used)).size, (await other.list(used)).size]).toEqual([0, 2]);
  });

  test("gives up on a Qdrant that hangs", async () => {
    const proxy = await proxyTo(qdrant.port);
    proxy.stall();
    const vectors = await openQdrant({ ...qdrant.settings, url: `http://127.0.0.1:${proxy.port}`, timeout_ms: 100 });
    await expect(vectors.list(space)).rejects.toMatchObject(unavailable);
  });

  test("names the setting, and not its value, when the key is wrong", async ({ skip }) => {
    skip(!qdrant.settings.api_key, "this Qdrant asks for no key");
    const vectors = await openQdrant({ ...qdrant.settings, api_key: "wrong-key" });
    const error = await vectors.list(space).catch((error) => error);
    expect(error).toMatchObject({ ...unavailable, message: expect.stringContaining("qdrant.api_key") });
    expect(error.message + error.cause.message).not.toContain("wrong-key");
  });
});

describe("a Qdrant URL that leads elsewhere", () => {
  async function serve(listener: RequestListener) {
    const server = createServer(listener).listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  test("keeps its path, and the key follows no redirect", async () => {
    const seen: string[] = [];
    const location = await serve((_request, response) => response.end(String(seen.push("redirected"))));
    const url = await serve((request, response) => {
      seen.push(`${request.url?.split("/", 3).join("/")} ${request.headers["api-key"]}`);
      response.writeHead(307, { location }).end();
    });
    const vectors = await openQdrant({ url: `${url}/qdrant/`, api_key: "key\n" });
    await expect(vectors.list(space)).rejects.toMatchObject(unavailable);
    expect(seen).toEqual(["/qdrant/collections key"]);
  });

  test("to a web page is an error, never an empty answer or a stored vector", async () => {
    const vectors = await openQdrant({ url: await serve((_request, response) => response.end("<html>Sign in")) });
    await expect(vectors.list(space)).rejects.toMatchObject(unavailable);
    await expect(vectors.put(space, someVectors(1))).rejects.toMatchObject(unavailable);
  });
});

/** `create` makes an empty store, and returns the way to open it. */
function contract(create: () => Promise<() => Promise<Vectors>>) {
  test("returns every stored vector exactly, to a later process too, and leaves out the rest", async () => {
    const open = await create();
    const stored = someVectors(250);
    const first = await open();
    await first.put(space, stored);
    await first.close();
    const second = await open();
    expect(await second.get(space, ["f".repeat(32), ...stored.keys()])).toEqual(stored);
    expect(new Set((await second.list(space)).keys())).toEqual(new Set(stored.keys()));
    expect(await second.get(space, [])).toEqual(new Map());
  });

  test("stores a vector that is a view of a larger buffer", async () => {
    const vectors = await (await create())();
    const hash = "a".repeat(32);
    await vectors.put(space, new Map([[hash, Float32Array.of(1, 2, 3, 4, 5, 6).subarray(1, 5)]]));
    expect((await vectors.get(space, [hash])).get(hash)).toEqual(Float32Array.of(2, 3, 4, 5));
  });

  test("keeps tenants and models apart, in reading and in deleting", async () => {
    const vectors = await (await create())();
    const hashes = [...someVectors(3).keys()];
    const others = [
      { ...space, tenant: "租户" },
      { ...space, model: "Org/some-model@1" },
    ];
    await vectors.put(space, someVectors(3));
    for (const other of others) {
      expect((await vectors.list(other)).size).toBe(0);
      await vectors.put(other, someVectors(3, 2));
      expect(await vectors.get(other, hashes)).toEqual(someVectors(3, 2));
      await vectors.delete(other, []);
      await vectors.delete(other, hashes.slice(1));
      expect([...(await vectors.list(other)).keys()]).toEqual(hashes.slice(0, 1));
    }
    expect(await vectors.get(space, hashes)).toEqual(someVectors(3));
  });

  test("erases one tenant's vectors of a text under every model", async () => {
    const vectors = await (await create())();
    const spaces = [{ model: "0123abcd" }, { model: "4567abcd" }, { model: "4567abcd", tenant: "other" }].map(
      (own) => ({ ...space, ...own }),
    );
    for (const one of spaces) await vectors.put(one, someVectors(3));
    await vectors.erase(space.tenant, [...someVectors(2).keys()]);
    expect(await Promise.all(spaces.map(async (one) => (await vectors.list(one)).size))).toEqual([1, 1, 3]);
  });

  test("collects a model's vectors, for all tenants, once no replica has used it for the time given", async () => {
    const open = await create();
    const [early, late] = [await open(), await open()];
    const [old, newer, building] = ["0123abcd", "4567abcd", "89efabcd"].map((model) => ({ ...space, model }));
    const spaces = [old, { ...old, tenant: "other/caller" }, newer, building] as (typeof space)[];
    const sizes = () => Promise.all(spaces.map(async (one) => (await early.list(one)).size));
    for (const one of spaces) await early.put(one, someVectors(2));
    await late.collectRetired(old, 60_000);
    expect(await early.collectRetired(newer, 0)).toBe(0);
    expect(await sizes()).toEqual([2, 2, 2, 2]);

    await late.collectRetired(newer, 60_000);
    await late.collectRetired(old, 0);
    await expect.poll(() => early.collectRetired(newer, 0)).toBe(1);
    expect(await sizes()).toEqual([0, 0, 2, 2]);
    await late.put(spaces[0] as typeof space, someVectors(1));
    expect(await sizes()).toEqual([1, 0, 2, 2]);
  });

  test("collects a model that no replica ever marked", async () => {
    const vectors = await (await create())();
    const unmarked = { ...space, model: "0123abcd" };
    await vectors.put(unmarked, someVectors(2));
    expect(await vectors.collectRetired(undefined, 0)).toBe(0);
    await expect.poll(() => vectors.collectRetired(undefined, 0)).toBe(1);
    expect((await vectors.list(unmarked)).size).toBe(0);
  });

  test("lists the time of the last put", async () => {
    const vectors = await (await create())();
    await vectors.put(space, someVectors(1));
    const [first = Number.NaN] = (await vectors.list(space)).values();
    await expect.poll(Date.now).toBeGreaterThan(first);
    await vectors.put(space, someVectors(1));
    const [second] = (await vectors.list(space)).values();
    expect(second).toBeGreaterThan(first);
    expect(second).toBeLessThanOrEqual(Date.now());
  });
}
