import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { inferEffect } from "../../src/declarations/effect.js";
import { importAgentCard } from "../../src/declarations/importers/a2a.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { importMcpTools } from "../../src/declarations/importers/mcp.js";
import { importOpenApi } from "../../src/declarations/importers/openapi.js";
import { printDeclarations } from "../../src/declarations/print.js";
import type { CapabilitySpec, Declaration } from "../../src/declarations/types.js";
import { hasShared, load, refusalOf, SHARED, withoutOrigins } from "./support.js";

const url = "http://127.0.0.1:1/";
const declared = (form: object) => load(JSON.stringify(form), "tool.json", { local: true }).declarations[0]?.capability;
const effects = (declarations: Pick<Declaration, "capability">[]) =>
  Object.fromEntries(declarations.map(({ capability }) => [capability.name, capability.effect]));

describe("a declaration without an effect", () => {
  test.each([
    ["order.query", "Order details by number"],
    ["query_logistics", "查询订单的物流轨迹"],
    ["logistics", "根据订单号查询物流轨迹，并返回最新节点"],
    ["refund.status", "查询退款进度和创建时间"],
    ["orders.cancelled", "查询已取消的订单"],
    ["order.lookup", "Show what an order contains, what it cost and whether it has been paid"],
    ["getRefund", "Returns the refund with this id"],
    ["refund_status", "Look up how far a refund has come"],
    ["list_issues", "Lists issues and pull requests"],
    ["get_by_name_and_version", "One project"],
    ["db.query", "Read-only SQL"],
    ["查询库存", "某个商品的库存"],
  ])("is a read: %s, %s", (name, description) => {
    expect(declared({ name, description })).toMatchObject({ effect: "read", effectInferred: true });
  });

  test.each([
    ["weather", "Tomorrow's weather"],
    ["mark-notifications-as-read", "Read notifications"],
    ["checks_create", "Check runs"],
    ["get_or_create_user", "Get a user"],
    ["getAndLock", "Get the row"],
    ["get_user", "Get or create a user"],
    ["get_cart", "Gets the cart, creating it if there is none"],
    ["fetch_message", "Fetches the next message. The message is removed from the queue."],
    ["find_twins", "Find duplicates and squash them"],
    ["find_order", "Find an order and refund the customer"],
    ["list_shuffle", "Shuffles the list"],
    ["list.purge", "List maintenance"],
    ["list_item", "List an item on the marketplace"],
    ["get_refund", "Get a refund for an order"],
    ["get_token", "Get a new token"],
    ["restaurant.table", "Get a table for two"],
    ["refund_order", "Finds the payment of the order"],
    ["order.query", "查询并取消订单"],
    ["order.query", "查询订单并催单"],
    ["message.get", "读取消息，读取后自动删除"],
    ["sms.code", "获取短信验证码"],
    ["shop.seal", "查封店铺"],
    ["notice.read", "消息已读"],
    ["order.query", "查询订单，超时则关单"],
    ["inspect_and_repair", "Inspect disks"],
    ["db.query", "Arbitrary SQL"],
    ["get_lock", "For a resource"],
    ["show_notification", "On the user's phone"],
    ["fetch_repo", "Fetch from origin and fast-forward the branch"],
    ["check_in", "Check in for a flight"],
    ["track_event", "Track an event"],
    ["return_item", "Returns the item to the seller"],
  ])("is a write: %s, %s", (name, description) => {
    expect(declared({ name, description, idempotent: true })).toMatchObject({ effect: "write", effectInferred: true });
  });

  test.each([
    ["read", "weather", { url, method: "GET" }],
    ["write", "auth.revoke", { url, method: "GET" }],
    ["write", "order.refund", { url, method: "GET" }],
    ["read", "order.query", { url, method: "POST" }],
    ["write", "order.query", { url, method: "PUT" }],
    ["destructive", "order.query", { url, method: "DELETE" }],
    ["read", "sales", { type: "sql", url: "sqlite:shop.db", query: "select 1" }],
    ["write", "order.query", { type: "sql", url: "sqlite:shop.db", query: "select 1", write: true }],
  ])("is a %s: %s at %j", (effect, name, endpoint) => {
    expect(declared({ name, description: "For the shop", endpoint })?.effect).toBe(effect);
  });

  test("is a write when a peer wrote its texts", () => {
    const endpoint = { type: "peer" as const, peer: "acme", capability: "order.query", via: [] };
    expect(inferEffect({ name: "order.query", description: "Show an order" }, endpoint)).toBe("write");
  });

  test.skipIf(!hasShared)("is never a read for a real tool that changes something", () => {
    const lines = readFileSync(`${SHARED}/routing/real-tools/capabilities.jsonl`, "utf8").trim().split("\n");
    const undeclared = lines.map((line) => JSON.parse(line) as CapabilitySpec).filter(({ effect }) => !effect);
    expect(undeclared.length).toBeGreaterThan(600);
    // These four only read, though their sources do not say so.
    expect(undeclared.filter((tool) => inferEffect(tool) === "read").map(({ name }) => name)).toEqual([
      "gh.orgs_list-attestations-bulk",
      "gh.users_list-attestations-bulk",
      "sqlite.describe_table",
      "sqlite.list_tables",
    ]);
  });
});

test("a declared effect wins, and printing keeps a declared effect declared and an inferred one inferred", () => {
  const { declarations } = load(`
- {name: order.query, description: Show an order, effect: destructive, auto_route: true, written_examples: [my order]}
- {name: order.get, description: Show an order, written_examples: []}
- {name: order.cancel, description: Cancel an order, auto_route: false}
`);
  expect(declarations.map(({ capability }) => [capability.effect, capability.effectInferred])).toEqual([
    ["destructive", undefined],
    ["read", true],
    ["write", true],
  ]);
  expect(withoutOrigins(load(printDeclarations(declarations)).declarations)).toEqual(withoutOrigins(declarations));
});

test("a misspelt effect is refused with the near one", () => {
  expect(refusalOf("{name: a, description: b, effect: raed}").details.fields).toMatchObject([{ suggestion: "read" }]);
});

describe("an importer", () => {
  test("takes the effect from the HTTP method, and never opts in to routing a write", async () => {
    const paths = {
      "/pets": { get: {}, head: {}, post: { operationId: "searchPets" }, put: {}, patch: {}, delete: {} },
      "/logout": { get: {} },
      "/a": { get: { summary: "Revokes a token." } },
      "/b": { get: { operationId: "getUpdateStatus", summary: "Get the status of an update" } },
    };
    const { declarations } = await importOpenApi({ openapi: "3.0.3", paths }, { baseUrl: url });
    expect(effects(declarations)).toEqual({
      get_pets: "read",
      head_pets: "read",
      searchPets: "write",
      put_pets: "write",
      patch_pets: "write",
      delete_pets: "destructive",
      get_logout: "write",
      get_a: "write",
      getUpdateStatus: "read",
    });
    expect(printDeclarations(declarations)).not.toContain("auto_route");
  });

  test("takes the effect from MCP's hints, and from the texts where there are none", () => {
    const tools = Object.entries({
      echo: { readOnlyHint: true, destructiveHint: true },
      get_mail: { readOnlyHint: false },
      get_rows: { destructiveHint: true },
      get_time: {},
      restart: { idempotentHint: true },
    }).map(([name, annotations]) => ({ name, annotations }));
    expect(effects(importMcpTools({ tools }, { endpoint: { url } }).declarations)).toEqual({
      echo: "read",
      get_mail: "write",
      get_rows: "destructive",
      get_time: "read",
      restart: "write",
    });
  });

  test("infers the effect of an A2A skill from its texts", () => {
    const skills = [
      { id: "rates", description: "Show today's exchange rates" },
      { id: "tickets", description: "Find flights and book them" },
    ];
    expect(effects(importAgentCard({ url, skills }).declarations)).toEqual({ rates: "read", tickets: "write" });
  });

  test.skipIf(!hasShared)("tells which of Slack's GETs change something", async () => {
    const { declarations } = await importSource("openapi", `${SHARED}/imports/openapi/slack.json`, {});
    const gets = declarations.filter(({ offer }) => offer.endpoint?.type === "http" && offer.endpoint.method === "GET");
    expect(gets).toHaveLength(80);
    expect(gets.flatMap(({ capability }) => (capability.effect === "read" ? [] : capability.name)).join(" ")).toBe(
      "apps_permissions_request apps_permissions_users_request apps_uninstall auth_revoke dialog_open " +
        "files_remote_share migration_exchange oauth_access oauth_token oauth_v2_access rtm_connect views_open " +
        "views_publish views_push views_update workflows_stepCompleted workflows_stepFailed workflows_updateStep",
    );
  });
});
