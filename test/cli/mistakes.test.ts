import { afterAll, expect, test } from "vitest";
import * as admin from "../../gen/reach/v1/admin_pb.js";
import * as callback from "../../gen/reach/v1/callback_pb.js";
import * as invoke from "../../gen/reach/v1/invoke_pb.js";
import * as registry from "../../gen/reach/v1/registry_pb.js";
import * as router from "../../gen/reach/v1/router_pb.js";
import { closeAll, connectMcp } from "../ecosystem/support.js";
import { useNetwork } from "../support/network.js";

const net = useNetwork();
afterAll(closeAll);

test("a page token serves only the listing that gave it", async () => {
  const { operator } = net.reach;
  for (const name of ["a1", "a2", "a3", "b1"]) {
    await net.serve(name, { domain: name[0] });
    await operator.invoke({ capability: name, session_id: name[0] });
  }
  const page = (query: string) => operator.get(`/v1/capabilities?${query}`);
  const token = (await page("domain=a&page_size=1")).body.next_page_token;
  expect((await page(`domain=a&page_token=${token}`)).body.capabilities).toMatchObject([
    { name: "a2" },
    { name: "a3" },
  ]);
  for (const query of [`domain=b&page_token=${token}`, `page_token=${token}`, "page_token=abc"])
    expect((await page(query)).body.error).toMatchObject({ message: expect.stringContaining("Keep the filters") });

  const { rpc } = operator.client;
  const { nextPageToken: pageToken } = await rpc.invoke.listCalls({ sessionId: "a", pageSize: 1 });
  expect((await rpc.invoke.listCalls({ sessionId: "a", pageToken })).receipts).toHaveLength(2);
  await expect(rpc.invoke.listCalls({ sessionId: "b", pageToken })).rejects.toThrow("page_token");

  const services = [
    admin.AdminService,
    callback.CallbackService,
    invoke.InvokeService,
    registry.RegistryService,
    router.RouterService,
  ];
  const listings = services.flatMap(({ methods }) => methods).filter(({ input }) => input.field.pageToken);
  expect(listings.length).toBeGreaterThanOrEqual(8);
  for (const { parent, name } of listings)
    expect((await operator.post(`/${parent.typeName}/${name}`, { pageToken })).text, name).toContain(
      "Keep the filters",
    );

  const tasks = async (params: object) =>
    (await operator.post("/a2a", { jsonrpc: "2.0", id: 1, method: "ListTasks", params }, { "a2a-version": "1.0" }))
      .body;
  const { nextPageToken } = (await tasks({ contextId: "a", pageSize: 1 })).result;
  expect((await tasks({ contextId: "a", pageToken: nextPageToken })).result.tasks).toHaveLength(2);
  expect((await tasks({ contextId: "b", pageToken: nextPageToken })).error.message).toContain("Keep the filters");

  const mcp = await connectMcp(`${net.reach.url}/mcp?tools=plain`, operator.token);
  await expect(mcp.listTools({ cursor: token })).rejects.toMatchObject({ code: -32602 });
});

test.for(["message_id", "messageId", "idempotency_key", "dedup_id"])("%s is pointed to request_id", async (key) => {
  const { operator } = net.reach;
  const request = { capability: "any", [key]: "m-1" };
  expect((await operator.invoke(request)).body.error.message).toContain("Did you mean request_id?");
  await expect(operator.client.invoke(request)).rejects.toMatchObject({ fields: [{ suggestion: "requestId" }] });
});

test("the CLI warns of an effect only where there can be one", async () => {
  const said = async (effect: string) => {
    await net.serve(`gone.${effect}`, { effect }, (_, response) => void response.writeHead(404).end());
    return (await net.reach.operator.cli("invoke", "-c", `gone.${effect}`)).stderr;
  };
  const [read, write] = await Promise.all([said("read"), said("write")]);
  expect(read).toMatch(/404.*\nSee: reach calls show/);
  expect(write).toContain("It may have had an effect.");
});

test("the CLI says what it did for an agent that has no token", async () => {
  const { operator } = net.reach;
  await net.reach.agent("shop-assistant");
  const [routed, revoked] = await Promise.all([
    operator.cli("route", "anything", "--as", "shop-asistant"),
    operator.cli("token", "revoke", "--agent", "ann@example.com"),
  ]);
  expect(routed.stderr).toContain("did you mean shop-assistant?");
  expect(revoked.stdout).toMatch(/^Signed out ann@example.com/);
});
