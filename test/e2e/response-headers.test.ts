import { afterAll, beforeAll, expect, test } from "vitest";
import { callTool, closeAll, connectMcp } from "../ecosystem/support.js";
import { REGISTERED, startLink, stopLinks } from "../link/support.js";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";

const net = useNetwork();
afterAll(() => Promise.all([stopLinks(), closeAll()]));

const KEPT = {
  link: '</orders?page=2>; rel="next", </orders?page=9>; rel="last"',
  "x-ratelimit-remaining": "0",
  etag: '"7"',
};
const endpoint = (path: string, status = 200) => ({
  ...net.tool.endpoint(path, (_, response) => {
    const others = { "Set-Cookie": "sid=1", "X-Auth-Token": "t", "X-Served-By": "node-3" };
    response.writeHead(status, { ...KEPT, link: KEPT.link.split(", "), ...others }).end("[1]");
  }),
  response_headers: ["ETag"],
});

let reader: Agent;
beforeAll(async () => {
  if (!net.reach) return;
  reader = await net.reach.agent("reader", { scopes: ["*"] });
  await net.serve("orders", { endpoint: endpoint("paged") });
});

test("a receipt keeps paging, rate-limit and named headers beside the content, however it is read", async () => {
  const request = { capability: "orders", request_id: "page-1" };
  const answers = [await reader.invoke(request), await reader.invoke(request), await reader.get("/v1/calls/page-1")];
  for (const { body } of answers) expect([body.content, body.response_headers]).toEqual([[1], KEPT]);
  expect((await reader.client.invoke({ capability: "orders" })).responseHeaders).toEqual(KEPT);
  for await (const receipt of reader.client.watchReceipts({ cursor: "0" })) {
    expect(receipt.responseHeaders).toEqual(KEPT);
    break;
  }
  const { stdout, stderr } = await reader.cli("invoke", "-c", "orders");
  expect(JSON.parse(stdout)).toEqual([1]);
  expect(stderr).toContain(`link: ${KEPT.link}`);
});

test("a model sees them over MCP", async () => {
  const client = await connectMcp(`${net.reach.url}/mcp?tools=plain`, reader.token);
  const { structuredContent } = await callTool(client, "reach_invoke", { capability: "orders" });
  expect(structuredContent.response_headers).toEqual(KEPT);
  const plain = await callTool(client, "orders");
  expect(plain._meta["reach/response_headers"]).toEqual(KEPT);
  expect(plain.content).toMatchObject([{ text: "[1]" }, { text: expect.stringContaining("page=2") }]);
});

test("a failure keeps them, and a reply without any adds nothing", async () => {
  await net.serve("limited", { endpoint: endpoint("refusing", 403) });
  expect((await reader.invoke({ capability: "limited" })).body).toMatchObject({
    status: "failed",
    response_headers: KEPT,
  });
  await net.serve("plain");
  expect((await reader.invoke({ capability: "plain" })).text).not.toContain("response_headers");
});

test("they come through Link", async () => {
  const { token } = await net.reach.agent("edge", { provide: ["edge.*"] });
  const file = { name: "edge.orders", description: "Lists orders", endpoint: endpoint("linked") };
  await startLink({ url: net.reach.url, token, file, ready: REGISTERED });
  expect((await reader.invoke({ capability: "edge.orders" })).body.response_headers).toEqual(KEPT);
});

test("only the caller sees them where a link may repeat a secret param", async () => {
  const input_schema = { type: "object", properties: { pin: { type: "string", writeOnly: true } } };
  await net.serve("vault", { endpoint: endpoint("secret"), input_schema });
  const { operator } = net.reach;
  const seen = async (capability: string) => {
    const { callId, responseHeaders } = await reader.client.invoke({ capability });
    return [responseHeaders, (await operator.client.wait({ callId })).responseHeaders];
  };
  expect(await seen("orders")).toEqual([KEPT, KEPT]);
  expect(await seen("vault")).toEqual([KEPT, {}]);
  const { receipts } = await operator.client.rpc.invoke.listCalls({ capability: "vault" });
  expect(receipts.map((receipt) => receipt.responseHeaders)).toEqual([{}]);
});

test.for(["Set-Cookie", "Authorization", "X-Api-Key", "X-Amz-Security-Token"])("%s cannot be named", async (name) => {
  await expect(net.serve("leaky", { endpoint: { ...endpoint("leaky"), response_headers: [name] } })).rejects.toThrow(
    "a receipt never keeps",
  );
});
