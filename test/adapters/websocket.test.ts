import { createServer, type IncomingMessage } from "node:http";
import { expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { freePort } from "../support/ports.js";
import { adapterContract } from "./contract.js";
import { call, content, listen, openAdapters, serve, start } from "./support.js";

const adapter = openAdapters();
const server = createServer();
const handshakes: IncomingMessage[] = [];
const held: (() => void)[] = [];
let arrivals = 0;
new WebSocketServer({ server }).on("connection", (socket, request) => {
  handshakes.push(request);
  socket.send("hello");
  socket.on("message", (data) => {
    const { ref, do: behaviour, size = 100_000 } = JSON.parse(`${data}`);
    if (behaviour === "echo") socket.send(`${data}`);
    else if (behaviour === "hold") held.push(() => socket.send(`${data}`));
    else if (behaviour === "fail") socket.send(JSON.stringify({ ref, error: { message: "ledger closed" } }));
    else if (behaviour === "large") socket.send(JSON.stringify({ ref, text: "x".repeat(size) }));
    else arrivals++;
    if (behaviour === "drop") socket.terminate();
  });
});
const at = (port: number) => ({ type: "websocket", url: `ws://127.0.0.1:${port}`, idField: "ref" }) as const;
const endpoint = at(await listen(server));

adapterContract("websocket", () => ({
  adapter,
  endpoint: () => endpoint,
  absent: async () => at(await freePort()),
  arrivals: () => arrivals,
  isRemote: true,
}));

test("replies in any order find their calls, on one connection for each caller", async () => {
  const before = handshakes.length;
  const attempts = [1, 2, 3].map((n) => start(adapter, endpoint, { do: "hold", n }, { caller: "ann" }));
  await expect.poll(() => held.length).toBe(3);
  expect(await call(adapter, endpoint, { do: "large" }, { caller: "ann" })).toMatchObject({ reason: "too_large" });
  for (const release of held.reverse()) release();
  expect(await Promise.all(attempts.map(async (it) => content(await it.outcome).n))).toEqual([1, 2, 3]);
  await call(adapter, endpoint, { do: "echo" }, { caller: "bob" });
  expect(handshakes.slice(before).map((it) => it.headers["reach-agent"])).toEqual(["ann", "bob"]);
});

test("a message far past the limit is not read", async () => {
  expect(await call(adapter, endpoint, { do: "large", size: 1e6 })).toMatchObject({ reason: "too_large" });
});

test("a param cannot pose as another call's id", async () => {
  expect(await call(adapter, endpoint, { ref: "call-1" })).toMatchObject({ kind: "not_sent", permanent: true });
});

test("a redirected handshake is not followed", async () => {
  const moved = await serve((response) => response.writeHead(302, { location: endpoint.url }).end());
  expect(await call(adapter, at(moved.port), { do: "echo" })).toMatchObject({ kind: "not_sent", reason: "redirect" });
});
