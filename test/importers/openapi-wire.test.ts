import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runOracle } from "../../bench/wire/oracle.js";
import { findLost } from "../../bench/wire/received.js";
import { readSource, type SourceOperation } from "../../bench/wire/source.js";
import { createValidator } from "../../bench/wire/validator.js";
import type { Json, JsonObject } from "../../src/base/json.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import type { Imported } from "../../src/declarations/importers/imported.js";
import { importOpenApi } from "../../src/declarations/importers/openapi.js";
import { createParamsChecker } from "../../src/declarations/params.js";
import { printDeclarations } from "../../src/declarations/print.js";
import type { Endpoint, HttpEndpoint, OfferSpec } from "../../src/declarations/types.js";
import { call, openAdapters, serve, tempFolder } from "../adapters/support.js";
import { hasShared, load, SHARED, withoutOrigins } from "../declarations/support.js";

const adapters = openAdapters();
const tool = await serve();
const baseUrl = tool.url;
const pathOf = (name: string) => fileURLToPath(new URL(`documents/${name}`, import.meta.url));
const fleet = await importSource("openapi", pathOf("fleet.yaml"), { baseUrl });
const services = await importSource("openapi", pathOf("services.yaml"), { baseUrl });
const notes = await importSource("openapi", pathOf("notes.yaml"), { baseUrl });

const offerOf = ({ declarations }: Imported, name?: string) =>
  declarations.find(({ capability }) => name === undefined || capability.name === name)?.offer as OfferSpec;

/** The request that arrives, or the reason why none is sent. */
async function deliver(endpoint: Endpoint, params: JsonObject) {
  const before = tool.seen.length;
  const outcome = await call(adapters, endpoint, params);
  if (outcome.kind === "success") {
    const { url, headers, body } = tool.last();
    return { url, headers, type: headers["content-type"], body: body.toString() };
  }
  expect([outcome.kind, tool.seen.length]).toEqual(["not_sent", before]);
  return { refused: (outcome as { message: string }).message };
}

async function send(imported: Imported, name: string | undefined, params: JsonObject) {
  const offer = offerOf(imported, name);
  const { problems, unused } = createParamsChecker(offer, {}).check(params);
  const faults = [...unused.map((key) => `${key} is unused`), ...problems.map((it) => `${it.field} ${it.message}`)];
  return faults.length > 0 ? { refused: faults.join("; ") } : deliver(offer.endpoint as Endpoint, params);
}

const refused = (words: string) => ({ refused: expect.stringContaining(words) });

function convert(content: object, openapi = "3.0.3", schemas = {}) {
  const document = { openapi, paths: { "/a": { patch: { requestBody: { content } } } }, components: { schemas } };
  return importOpenApi(JSON.parse(JSON.stringify(document)), { baseUrl });
}

describe("the oracle", () => {
  test.each([
    ["fleet.yaml", 8],
    ["services.yaml", 5],
    ["notes.yaml", 4],
    ["split/api.yaml", 1],
  ])("passes every operation of %s", async (name, count) => {
    const { operations, refused, faults } = await runOracle(pathOf(name), { seed: 1 });
    expect([operations, ...refused, ...faults]).toEqual([count]);
  });

  test.skipIf(!hasShared).each(["petstore.yaml", "qdrant.json", "slack.json", "box.json"])(
    "passes a sample of %s",
    async (name) => {
      const select = (all: SourceOperation[]) =>
        fc.sample(fc.shuffledSubarray(all, { minLength: 8, maxLength: 8 }), { seed: 1, numRuns: 1 }).flat();
      const { operations, refused, faults } = await runOracle(`${SHARED}/imports/openapi/${name}`, { seed: 1, select });
      expect([operations, ...refused, ...faults]).toEqual([8]);
    },
  );

  test("objects to a request that has lost a value, or that its document forbids", async () => {
    const { version, operations } = await readSource(pathOf("fleet.yaml"));
    const pay = operations[0] as SourceOperation;
    const type = "application/x-www-form-urlencoded";
    const given = { type, media: pay.body?.content[type], value: { methods: ["a", "b"] }, isChosen: false };
    const request = (body: string) => ({
      method: "POST",
      url: "/payments",
      headers: { "content-type": type },
      body: Buffer.from(body),
    });
    const lostIn = (body: string) => findLost(pay, { parameters: new Map(), body: given }, request(body));
    expect(await lostIn("methods[0]=a&methods[1]=b")).toEqual([]);
    expect(await lostIn("methods=a&methods=b")).toEqual(["the field methods"]);
    expect(await lostIn("methods[0]=a")).toEqual(["the field methods"]);
    const validator = await createValidator(version, [pay], ({ body }) => body?.content ?? {});
    const objections = [
      await validator.judge(pay, request("codes=1&codes=2")),
      await validator.judge(pay, request("codes=1&codes=x")),
    ];
    validator.close();
    expect(objections).toEqual([undefined, expect.stringContaining("must be integer")]);
  });
});

test("what is imported survives printing and loading", () => {
  for (const { declarations } of [fleet, services, notes]) {
    expect(withoutOrigins(load(printDeclarations(declarations)).declarations)).toEqual(declarations);
  }
});

describe("a form", () => {
  test("writes each field by its encoding", async () => {
    const { body } = await send(fleet, "pay", { methods: ["card", "cash"], codes: [1, 2] });
    expect(decodeURIComponent(`${body}`)).toBe("methods[0]=card&methods[1]=cash&codes=1&codes=2");
  });

  test.each<[JsonObject, string]>([
    [{ methods: [] }, "methods holds an empty list"],
    [{ codes: [] }, "codes holds an empty list"],
    [{ metadata: {} }, "metadata holds an empty object"],
    [{ note: null }, "note holds null"],
    [{ metadata: { "a][b": "c" } }, "would be read as another"],
  ])("refuses %j, which it cannot carry", async (params, words) => {
    expect(await send(fleet, "pay", params)).toEqual(refused(words));
  });

  test("can hold JSON and joined lists, and lets no member of an object pose as another field", async () => {
    const properties = { j: { type: "array" }, c: { type: "array" }, o: { type: "object" }, role: { enum: ["user"] } };
    const encoding = { j: { contentType: "application/json" }, c: { explode: false }, o: { style: "form" } };
    const imported = await convert({ "application/x-www-form-urlencoded": { schema: { properties }, encoding } });
    const { body } = await send(imported, undefined, { j: [], c: [1, 2], o: { k: 1 } });
    expect(body).toBe("j=%5B%5D&c=1,2&k=1");
    expect(await send(imported, undefined, { o: { role: "admin" } })).toEqual(refused("name of the param role"));
  });

  test("with a file is multipart, with typed parts and the files last", async () => {
    const { body } = await send(fleet, "addPhoto", { image: { base64: "AP8=" }, place: { city: "Oslo" } });
    expect(body).toMatch(/"place"\r\nContent-Type: application\/json.*"image".*Content-Type: image\/png/s);
    expect(await send(fleet, "addPhoto", { image: { base64: "AP8=", name: "a" } })).toEqual(refused("no name"));
    expect(await send(fleet, "addPhoto", { image: { base64: "AP8AA" } })).toEqual(refused("not base64"));
  });
});

test("a file that is the whole body keeps its type and its name", async () => {
  const body = { base64: "AP8=", filename: "单.jpg", content_type: "image/jpeg" };
  const headers = { "content-type": "image/jpeg", "content-disposition": "attachment; filename*=UTF-8''%E5%8D%95.jpg" };
  expect(await send(fleet, "putPhoto", { body })).toMatchObject({ headers });
  expect(await send(notes, "replace", { body })).toMatchObject({ headers });
  expect(await send(notes, "replace", { body: "# a" })).toMatchObject({ type: "text/markdown" });
  const gif = { ...body, content_type: "image/gif" };
  expect(await send(fleet, "putPhoto", { body: gif })).toEqual(refused("image/png or image/jpeg"));
});

test("a parameter that cannot be written is refused, and null means that none is given", async () => {
  expect(await send(fleet, "getAlert", { number: 7, tags: ["a|b"] })).toEqual(refused("split it in two"));
  expect(await send(notes, "listNotes", { ids: [] })).toEqual(refused("ids holds an empty list"));
  expect(await send(notes, "listNotes", { q: null })).toMatchObject({ url: "/notes" });
  const parameters = { mode: { in: "header", name: "X-Mode" }, id: { in: "path" } } as const;
  const endpoint: HttpEndpoint = { type: "http", method: "GET", url: baseUrl, parameters, headers: { "X-Mode": "a" } };
  expect(await deliver(endpoint, { mode: "b" })).toEqual(refused("set by Reach or by the endpoint"));
  expect(await deliver(endpoint, { id: 1 })).toEqual(refused("no place"));
});

test("a subtype's fields are taken, checked and sent", async () => {
  const van = { kind: "van", load_kg: 900 };
  expect(await send(fleet, "addVehicle", van)).toMatchObject({ body: JSON.stringify(van) });
  expect(await send(fleet, "addVehicle", { kind: "van" })).toEqual(refused("load_kg"));
  expect(await send(fleet, "addVehicle", { kind: "Bike", gears: "x" })).toEqual(refused("gears must be"));
  const convoy = { lead: { ...van, tows: { kind: "Bike", gears: 3 } }, driver: { role: "Driver", licence: "B" } };
  expect(await send(fleet, "addConvoy", convoy)).toMatchObject({ body: JSON.stringify(convoy) });
  expect(await send(fleet, "addConvoy", { lead: { ...van, wings: 2 } })).toEqual(refused("lead.wings"));
});

test("a union is the param body", async () => {
  expect(await send(fleet, "addLabels", { id: 1, body: { labels: ["a"] } })).toMatchObject({
    body: '{"labels":["a"]}',
  });
  expect(await send(fleet, "addLabels", { id: 1, body: ["a"] })).toMatchObject({ body: '["a"]' });
  expect(await send(fleet, "addLabels", { id: 1, labels: ["a"] })).toEqual(refused("labels"));
});

test("a patch has the type that suits its shape, or the one that the caller names", async () => {
  const patch = (params: JsonObject) => send(services, "patchService", { name: "a", ...params });
  const strategic = "application/strategic-merge-patch+json";
  const operations = [{ op: "remove", path: "/a" }];
  expect(await patch({ body: { a: null } })).toMatchObject({
    type: "application/merge-patch+json",
    body: '{"a":null}',
  });
  expect(await patch({ body: operations })).toMatchObject({ type: "application/json-patch+json" });
  expect(await patch({ body: {}, content_type: strategic })).toMatchObject({ type: strategic });
  expect(await patch({ body: {}, content_type: "application/json-patch+json" })).toEqual(refused("must be a list"));
  expect(await patch({ body: operations, content_type: strategic })).toEqual(refused("is a list"));
});

test("ASP.NET's list of types means plain JSON", async () => {
  const media = { schema: { type: "array", items: { type: "string" } } };
  const types = ["application/json-patch+json", "application/json", "text/json", "application/*+json"];
  const imported = await convert(Object.fromEntries(types.map((type) => [type, media])));
  expect(await send(imported, undefined, { body: ["a"] })).toMatchObject({ type: "application/json" });
});

test("a credential takes the place of a token parameter, but not of one that is data", async () => {
  const imported = await importSource("openapi", pathOf("services.yaml"), { baseUrl, credential: "chat" });
  const required = (from: Imported) =>
    ["listMessages", "postMessage", "removeDevice"].map((name) => offerOf(from, name).inputSchema?.required);
  expect(required(imported)).toEqual([undefined, ["text"], ["token"]]);
  expect(required(services)).toEqual([["token"], ["token", "text"], ["token"]]);
  expect(imported.notes).toContainEqual(expect.stringContaining("not asked for the parameter token"));
  expect(imported.notes).toContainEqual(expect.stringContaining("add --credential-param token"));

  const options = { baseUrl, credential: "chat", credentialParam: ["token", "tokne"] };
  const named = await importSource("openapi", pathOf("services.yaml"), options);
  expect(required(named)).toEqual([undefined, ["text"], undefined]);
  expect(named.notes).toContainEqual(expect.stringContaining("tokne changed nothing"));
});

test.each<[object, Json, Json]>([
  [{ type: "string", format: "int-or-string" }, 8080, true],
  [{ "x-kubernetes-int-or-string": true }, "http", 1.5],
  [{ type: "integer", enum: ["1", "2"] }, 2, 3],
  [{ type: "array", items: { type: "string" }, enum: ["a"] }, ["a"], ["b"]],
  [{ type: "integer", minimum: "1" }, 1, 0],
  [{ type: "string", pattern: "\\A(?P<n>\\d+)\\z" }, "12", "a12"],
  [{ type: "string", pattern: "/^[a-z]+$/" }, "ab", "1"],
  [{ type: "string", pattern: "(?i)^\\p{Alnum}++$" }, "Ab1", 1],
  [{ type: "string", pattern: "^[[:alpha:]]+$" }, "Ab", 1],
  [{ type: ["string", "integer"], nullable: true }, null, true],
  [{ $ref: "#/components/schemas/A", properties: { b: { type: "string" } } }, { a: 1, b: "" }, { a: "" }],
])("the schema %j takes %j and refuses %j", async (field, good, bad) => {
  const schemas = { A: { properties: { a: { type: "integer" } } } };
  const imported = await convert({ "application/json": { schema: { properties: { field } } } }, "3.1.0", schemas);
  expect(await send(imported, undefined, { field: good })).toMatchObject({ body: JSON.stringify({ field: good }) });
  expect(await send(imported, undefined, { field: bad })).toEqual(refused("field"));
});

test("only the document's own folder is read, and a bad file costs only what refers to it", async () => {
  const root = tempFolder();
  const folder = join(root, "api");
  mkdirSync(join(folder, "folder.yaml"), { recursive: true });
  const operation = "summary: Fine";
  const files = { "../above.yaml": operation, ".hidden.yaml": operation, "key.pem": operation, "bad.yaml": "a: [" };
  const more = { "a b.yaml": `\ufeff${operation}\r\n`, "self.yaml": "$ref: self.yaml" };
  for (const [name, text] of Object.entries({ ...files, ...more })) writeFileSync(join(folder, name), text);
  symlinkSync(join(root, "above.yaml"), join(folder, "link.yaml"));
  const reasons = {
    "../above.yaml": "outside the document's folder",
    [join(root, "above.yaml")]: "outside the document's folder",
    "link.yaml": "outside the document's folder",
    ".hidden.yaml": "hidden",
    "key.pem": "not .yaml or .json",
    "gone.yaml": "no file",
    "folder.yaml": "no file",
    "bad.yaml": "cannot be read",
    "a%20b.yaml#/gone": "points to nothing",
    "self.yaml": "back to itself",
    [`${baseUrl}/a.yaml`]: "no URL is fetched",
  };
  const references = ["a%20b.yaml", ...Object.keys(reasons)];
  const paths = Object.fromEntries(references.map(($ref, at) => [`/${at}`, { get: { $ref } }]));
  writeFileSync(join(folder, "api.json"), JSON.stringify({ openapi: "3.0.3", paths }));
  const before = tool.seen.length;
  const { declarations, skipped } = await importSource("openapi", join(folder, "api.json"), { baseUrl });
  expect(declarations.map(({ capability }) => capability.description)).toEqual(["Fine"]);
  expect(skipped.map(({ reason }) => reason)).toEqual(Object.values(reasons).map((it) => expect.stringContaining(it)));
  expect(tool.seen).toHaveLength(before);
});
