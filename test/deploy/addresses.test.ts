import { readFileSync } from "node:fs";
import { request } from "undici";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { useNetwork } from "../support/network.js";

const { environment } = parse(readFileSync("deploy/compose/compose.yaml", "utf8"))["x-reach"];
const addresses = Object.entries<string>(environment).filter(([name]) => /^REACH_(PUBLIC|INTERNAL)_URL$/.test(name));
const net = useNetwork({ env: Object.fromEntries(addresses) });

test.each([
  [{ host: "localhost:7401" }, "http://localhost:7401"],
  [{ host: "reach:7400" }, "http://reach:7400"],
  [{ host: "reach.example.com", "x-forwarded-proto": "https" }, "https://reach.example.com"],
])("under Compose, a client that sends %j is told to use %s", async (headers, origin) => {
  const read = async (path: string) => (await request(net.reach.url + path, { headers })).body.json();
  expect(await read("/.well-known/agent-card.json")).toMatchObject({ url: `${origin}/a2a` });
  expect(await read("/openapi.json")).toMatchObject({ servers: [{ url: origin }] });
});

test("under Compose, an endpoint is told to call back by the containers' network", async () => {
  await net.reach.operator.apply([{ name: "job", description: "Runs a job", endpoint: net.tool.endpoint("job") }]);
  await net.reach.operator.invoke({ capability: "job" });
  expect(net.tool.received("job")[0]?.headers["reach-callback-url"]).toBe("http://reach:7400/v1/callback");
});
