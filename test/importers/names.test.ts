import fc from "fast-check";
import { expect, test } from "vitest";
import { HASH_MARK, toolName } from "../../src/api/mcp/tool-names.js";
import { createSelector, type FilterFlags } from "../../src/cli/import-filters.js";
import { importMcpTools } from "../../src/declarations/importers/mcp.js";
import { importOpenApi } from "../../src/declarations/importers/openapi.js";
import { earlierNames, type NamedOperation, nameOperations } from "../../src/declarations/importers/openapi-names.js";

const operation = (line: string): NamedOperation => {
  const [method = "", path = "", operationId] = line.split(" ");
  return { method, path, operationId };
};
const namesOf = (lines: string[], prefix = "") => nameOperations(lines.map(operation), prefix);

test.each([
  ["get /items/{item_id} read_item_items__item_id__get", "read_item"],
  ["post /api/v1/user-groups/ create_group_api_v1_user_groups__post", "create_group"],
  ["get / root__get", "root"],
  ["get /pets listPets", "listPets"],
  ["get /pets pets_get", "pets_get"],
  ["get /a repos/get-by-id", "repos_get-by-id"],
  ["post /a things:batchGet", "things_batchGet"],
  ["get /a/{b}/c", "get_a_b_c"],
  ["get /a 查询订单", "查询订单"],
  [
    "get /a deleteCollectionNamespacedHorizontalPodAutoscalerStatusConditions",
    "deleteCollecNamespacedHorizontalPodAutoscalerStatusConditions",
  ],
  [
    "delete /a DeleteCustomersCustomerSubscriptionsSubscriptionExposedIdDiscount",
    "DeleteCustomersSubscriptionsExposedIdDiscount",
  ],
  [
    "get /a list_alpha_bravo_charlie_delta_echo_foxtrot_golf_hotel_india_juliet",
    "list_bravo_charlie_delta_echo_foxtrot_golf_hotel_india_juliet",
  ],
])("%s is named %s", (line, name) => {
  expect(namesOf([line])).toEqual([name]);
});

test("operations that want one name are all qualified, but an id that needs no change stays", () => {
  expect(namesOf(["get /users/ index_users__get", "get /teams/ index_teams__get"])).toEqual([
    "index_users",
    "index_teams",
  ]);
  expect(namesOf(["get /users/ index_users__get", "get /x index"])).toEqual(["index_users", "index"]);
  expect(namesOf(["get /a same", "put /a same"])).toEqual(["same_get", "same_put"]);
  expect(namesOf(["get /apis/apps/v1/jobs listJobs", "get /apis/apps/v2/jobs listJobs"])).toEqual([
    "listJobs_v1",
    "listJobs_v2",
  ]);
});

test("names are distinct, are MCP tools' names without a hash, and do not depend on the document's order", () => {
  const word = fc.constantFrom("get", "Item", "Items", "_", "__", ".", ":", "organization", "Subscription", "V2");
  const operations = fc.uniqueArray(
    fc.record({
      method: fc.constantFrom("get", "post"),
      path: fc
        .array(fc.constantFrom("/a", "/a-b", "/a_b", "/{id}"), { minLength: 1, maxLength: 3 })
        .map((it) => it.join("")),
      operationId: fc.option(
        fc.array(word, { maxLength: 16 }).map((it) => `do${it.join("")}`),
        { nil: undefined },
      ),
    }),
    { selector: ({ method, path }) => method + path },
  );
  fc.assert(
    fc.property(operations, fc.constantFrom("", "shop.", "company.billing."), (all, prefix) => {
      const names = nameOperations(all, prefix);
      expect(new Set(names).size).toBe(all.length);
      for (const name of names) expect(toolName(name)).not.toContain(HASH_MARK);
      expect(nameOperations(all.toReversed(), prefix).toReversed()).toEqual(names);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("earlier names are found by method and path, under another base URL and another id", () => {
  const earlier = [
    { name: "old.items", method: "GET", url: "http://old/v1/items" },
    { name: "old.item", method: "GET", url: "http://old/v1/items/{item_id}" },
    { name: "old.gone", method: "GET", url: "http://old/v1/users/{id}/notes" },
  ];
  const operations = ["get /items a", "get /items/{id} b", "post /items items", "get /notes d"].map(operation);
  expect(nameOperations(operations, "old.", earlierNames(operations, earlier))).toEqual([
    "old.items",
    "old.item",
    "old.items_post",
    "old.d",
  ]);
});

async function filtered(flags: FilterFlags) {
  const paths = {
    "/pets": { get: { operationId: "index_pets_get", tags: ["Pets"] }, post: { operationId: "add", tags: ["Pets"] } },
    "/pets/{id}": { delete: { operationId: "remove", tags: ["Pets", "Risky, slow"] } },
    "/petshops": { get: { operationId: "index_petshops_get" } },
  };
  const options = { baseUrl: "http://127.0.0.1:1", prefix: "p", select: createSelector(flags) };
  const { declarations } = await importOpenApi({ openapi: "3.0.3", paths }, options);
  return declarations.map(({ capability }) => capability.name).join(" ");
}

test.each<[FilterFlags, string]>([
  [{ tag: ["pets"] }, "p.index_pets p.add p.remove"],
  [{ tag: ["Risky, slow"] }, "p.remove"],
  [{ path: ["/pets"] }, "p.index_pets p.add p.remove"],
  [{ path: ["/pet*"], method: ["GET"] }, "p.index_pets p.index_petshops"],
  [{ method: ["post,delete"] }, "p.add p.remove"],
  [{ name: ["p.add", "remove", "index_pets_get"] }, "p.index_pets p.add p.remove"],
  [{ exclude: ["index*"] }, "p.add p.remove"],
])("the filters %j keep %s, under the names that the whole document gives", async (flags, names) => {
  expect(await filtered(flags)).toBe(names);
});

test("a filter that matches nothing is refused, and MCP tools are filtered by name", async () => {
  await expect(filtered({ tag: ["pets", "pest"] })).rejects.toThrow("--tag pest matches nothing. Did you mean Pets?");
  const options = { prefix: "m", endpoint: { url: "http://127.0.0.1:1" }, select: createSelector({ name: ["m.a*"] }) };
  const { declarations } = importMcpTools({ tools: [{ name: "add" }, { name: "sum" }] }, options);
  expect(declarations.map(({ capability }) => capability.name)).toEqual(["m.add"]);
});
