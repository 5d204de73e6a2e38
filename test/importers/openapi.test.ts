import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import express from "express";
import { middleware } from "express-openapi-validator";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import type { JsonObject } from "../../src/base/json.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import type { Imported } from "../../src/declarations/importers/imported.js";
import { importOpenApi, type OpenApiImportOptions } from "../../src/declarations/importers/openapi.js";
import { createParamsChecker } from "../../src/declarations/params.js";
import { printDeclarations } from "../../src/declarations/print.js";
import type { Endpoint, OfferSpec } from "../../src/declarations/types.js";
import { call, content, listen, openAdapters, serve } from "../adapters/support.js";
import { hasShared, load, SHARED, withoutOrigins } from "../declarations/support.js";

const adapters = openAdapters();
const baseUrl = "http://127.0.0.1:1";
const json = (schema: object) => ({ content: { "application/json": { schema } } });
const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });

function convert(paths: object, rest: object = {}, options: OpenApiImportOptions = { baseUrl }) {
  return importOpenApi(JSON.parse(JSON.stringify({ openapi: "3.0.3", paths, ...rest })), options);
}

const offerOf = ({ declarations }: Imported, name: string) =>
  declarations.find(({ capability }) => capability.name === name)?.offer as OfferSpec;

/** What Reach does with a call: check its params, then deliver them. */
async function send(imported: Imported, name: string, params: JsonObject) {
  const offer = offerOf(imported, name);
  const checked = createParamsChecker(offer, {}).check(params);
  expect([checked.problems, checked.unused]).toEqual([[], []]);
  return content(await call(adapters, offer.endpoint as Endpoint, checked.params));
}

test("an operation that cannot be imported is named, and its outside $ref is never fetched", async () => {
  const outside = await serve();
  const { declarations, skipped } = await convert(
    {
      "/good": { get: {}, put: {}, trace: {} },
      "/type": { post: { requestBody: json({ properties: { a: { type: "text" } } }) } },
      "/dangling": { post: { requestBody: json(ref("Gone")) } },
      "/remote": { post: { requestBody: json({ $ref: `${outside.url}/a.json` }) } },
      "/file": { $ref: "./other.yaml" },
      "/default": { post: { requestBody: json({ default: { $ref: "#/paths/~1default" } }) } },
      "/loop": { post: { requestBody: json(ref("A")) } },
    },
    { components: { schemas: { A: ref("B"), B: ref("A") } } },
  );
  expect(declarations.map(({ capability, offer }) => [capability.name, offer.idempotent])).toEqual([
    ["get_good", true],
    ["put_good", false],
  ]);
  expect(skipped.map(({ name, reason }) => `${name}: ${reason}`)).toEqual([
    expect.stringMatching(/^TRACE \/good: endpoint.method/),
    expect.stringMatching(/^POST \/type: .*"text" is not one of/),
    expect.stringMatching(/^POST \/dangling: .*points to nothing/),
    expect.stringMatching(/^POST \/remote: .*outside the document/),
    expect.stringMatching(/^\/file: .*outside the document/),
    expect.stringMatching(/^POST \/default: it is malformed/),
    expect.stringMatching(/^POST \/loop: .*back to itself/),
  ]);
  expect(outside.seen).toEqual([]);
});

test("circular schemas still resolve, and OpenAPI's own keywords keep their meaning", async () => {
  const properties = {
    id: { type: "string", readOnly: true },
    weight: { type: "number", minimum: 0, exclusiveMinimum: true, nullable: true },
    code: { type: "string", format: "password" },
    parts: { type: "array", items: ref("Part") },
  };
  const schemas = { Unit: { required: ["id", "weight"], properties }, Part: { properties: { unit: ref("Unit") } } };
  const imported = await convert(
    { "/units": { post: { requestBody: json(ref("Unit")) } } },
    { components: { schemas } },
  );
  const { check, redact } = createParamsChecker(offerOf(imported, "post_units"), {});
  const nested = (unit: JsonObject) => ({ weight: 1, parts: [{ unit: { weight: null, parts: [{ unit }] } }] });
  expect(check(nested({ weight: 2 })).problems).toEqual([]);
  expect(check(nested({ weight: 0 })).problems).toEqual([
    { field: "parts[0].unit.parts[0].unit.weight", message: "must be above 0" },
  ]);
  expect(redact(nested({ code: "1" }))).toEqual(nested({ code: "[redacted]" }));
});

test("params that share a name each reach their own place, and no body is invented", async () => {
  const tool = await serve();
  const parameters = ["path", "query", "header"].map((place) => ({
    name: "id",
    in: place,
    schema: { type: "string" },
  }));
  const imported = await convert(
    {
      "/shelves/{id}#again": {
        parameters,
        put: { operationId: "put", requestBody: json({ properties: { id: {} } }) },
        post: { operationId: "poke" },
      },
    },
    {},
    { baseUrl: `${tool.url}/v1/` },
  );
  await send(imported, "put", { id: "north/7?all#x", query_id: "q", header_id: "h", body: { id: "b" } });
  expect(tool.last()).toMatchObject({ url: "/v1/shelves/north%2F7%3Fall%23x?id=q", headers: { id: "h" } });
  expect(tool.last().body.toString()).toBe('{"id":"b"}');
  await send(imported, "poke", { id: "a" });
  expect([tool.last().body.length, tool.last().headers["content-type"]]).toEqual([0, undefined]);
});

test("Swagger 2.0 lists, bodies and files are written as the document says", async () => {
  const tool = await serve();
  const list = (name: string, collectionFormat?: string) => ({
    name,
    in: "query",
    type: "array",
    items: { type: "integer" },
    collectionFormat,
  });
  const paths = {
    "/a": {
      get: { parameters: [list("c"), list("m", "multi"), list("p", "pipes")] },
      delete: { parameters: [{ name: "b", in: "body", schema: { properties: { why: { type: "string" } } } }] },
      post: { parameters: [{ name: "scan", in: "formData", type: "file", required: true }] },
      put: { parameters: [list("t", "tsv")] },
    },
  };
  const imported = await importOpenApi(
    JSON.parse(
      JSON.stringify({ swagger: 2, schemes: ["http"], host: `127.0.0.1:${tool.port}`, basePath: "/v2", paths }),
    ),
  );
  await send(imported, "get_a", { c: [1, 2], m: [1, 2], p: [1, 2] });
  expect(tool.last().url).toBe("/v2/a?c=1,2&m=1&m=2&p=1%7C2");
  await send(imported, "delete_a", { why: "old" });
  expect(tool.last().body.toString()).toBe('{"why":"old"}');
  await send(imported, "post_a", { scan: { base64: btoa("bytes"), filename: "s.txt" } });
  expect(tool.last().body.toString()).toMatch(/filename="s.txt".*\r\n\r\nbytes\r\n/s);
  expect(imported.skipped).toEqual([{ name: "PUT /a", reason: expect.stringContaining("tsv") }]);
});

test("a credential goes to the operations that take one, and a missing one is pointed out", async () => {
  const paths = {
    "/a": { get: { parameters: [{ name: "x-key", in: "header", required: true }] }, put: { security: [] } },
  };
  const rest = {
    security: [{ key: [] }],
    components: { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } },
  };
  expect((await convert(paths, rest)).notes).toEqual([expect.stringContaining("key (type: header, name: X-Key)")]);
  for (const names of [{ credential: "shop" }, { credentialsByScheme: { key: "shop" } }]) {
    const imported = await convert(paths, rest, { baseUrl, ...names });
    expect(imported.declarations.map(({ offer }) => (offer.endpoint as { credential?: string }).credential)).toEqual([
      "shop",
      undefined,
    ]);
    expect([imported.notes, offerOf(imported, "get_a").inputSchema?.properties]).toEqual([[], {}]);
  }
});

test("names are prefixed, valid and distinct", async () => {
  const paths = { "/a": { get: { operationId: "repos/get one" } }, "/b": { get: { operationId: "repos/get one" } } };
  const { declarations } = await convert(paths, {}, { baseUrl, prefix: "hub" });
  expect(declarations.map(({ capability }) => capability.name)).toEqual(["hub.repos_get_one_a", "hub.repos_get_one_b"]);
});

test("a document with no server, or of another kind, says what to do", async () => {
  await expect(convert({ "/a": { get: {} } }, {}, {})).rejects.toThrow("--base-url");
  await expect(importOpenApi({ name: "a" })).rejects.toThrow('no "openapi" or "swagger" key');
});

describe.skipIf(!hasShared)("real documents", () => {
  const pathOf = (file: string) => `${SHARED}/imports/openapi/${file}`;

  test.each(
    Object.entries({
      "petstore.yaml": 19,
      "uspto.yaml": 3,
      "tictactoe.json": 3,
      "museum.yaml": 8,
      "adyen-recurring.yaml": 6,
      "qdrant.json": 43,
      "harbor.yaml": 203,
      "box.json": 296,
    }),
  )("all of %s imports and loads", async (file, operations) => {
    const { declarations } = await importSource("openapi", pathOf(file), { baseUrl });
    expect(declarations).toHaveLength(operations);
    expect(withoutOrigins(load(printDeclarations(declarations)).declarations)).toEqual(declarations);
  });

  test("response schemas are imported on request", async () => {
    const imported = await importSource("openapi", pathOf("qdrant.json"), { baseUrl, outputSchemas: true });
    expect(imported.skipped).toEqual([]);
    expect(offerOf(imported, "search_points").outputSchema).toHaveProperty("properties.result.type", "array");
  });

  /** Answers with what the validator understood, or with 400 if the request strays from the document. */
  async function importAgainstValidator(file: string) {
    const apiSpec = { ...parse(readFileSync(pathOf(file), "utf8")), servers: [{ url: "/" }] };
    const app = express()
      .use(express.json(), express.urlencoded(), express.raw())
      .use(middleware({ apiSpec, validateSecurity: false, validateApiSpec: false }))
      .use((request, response) => void response.json({ path: request.path, query: request.query, body: request.body }))
      .use((error, _request, response, _next) => void response.status(400).json({ message: error.message }));
    const url = `http://127.0.0.1:${await listen(createServer(app))}`;
    const imported = await importSource("openapi", pathOf(file), { baseUrl: url });
    return { url, send: (name: string, params: JsonObject) => send(imported, name, params) };
  }

  test("calls to the pet store are valid by its document", async () => {
    const { url, send } = await importAgainstValidator("petstore.yaml");
    expect((await fetch(`${url}/pet/findByStatus?status=lost`)).status).toBe(400);
    const pet = { name: "旺财", photoUrls: ["a"], tags: [{ id: 1 }] };
    expect(await send("addPet", pet)).toMatchObject({ path: "/pet", body: pet });
    expect(await send("findPetsByTags", { tags: ["a b", "c"] })).toMatchObject({ query: { tags: ["a b", "c"] } });
    expect(await send("updatePetWithForm", { petId: 7, name: "x" })).toMatchObject({
      path: "/pet/7",
      query: { name: "x" },
    });
    expect(await send("createUsersWithListInput", { body: [{ username: "u" }] })).toMatchObject({
      body: [{ username: "u" }],
    });
    expect(await send("updateUser", { username: "u", body: { username: "v" } })).toMatchObject({
      path: "/user/u",
      body: { username: "v" },
    });
    expect(await send("deletePet", { petId: 7 })).toMatchObject({ path: "/pet/7" });
  });

  test("a form sent to the patent search is valid by its document", async () => {
    const { send } = await importAgainstValidator("uspto.yaml");
    expect(await send("perform-search", { dataset: "oa", version: "v1", criteria: "a:* & b=1" })).toMatchObject({
      path: "/oa/v1/records",
      body: { criteria: "a:* & b=1" },
    });
  });

  test("calls to the museum are valid by its document", async () => {
    const { send } = await importAgainstValidator("museum.yaml");
    expect(await send("getMuseumHours", { startDate: "2024-02-01", limit: 5 })).toMatchObject({
      query: { startDate: "2024-02-01" },
    });
    const ticket = { ticketType: "general", ticketDate: "2024-02-01", email: "a@example.com" };
    expect(await send("buyMuseumTickets", ticket)).toMatchObject({ path: "/tickets", body: ticket });
  });
});
