import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { createAddressGuard } from "../../src/adapters/address-guard.js";
import type { Endpoint } from "../../src/declarations/types.js";
import { atEnd, call, content, listen, openAdapters, tempFolder } from "./support.js";

const folder = tempFolder();
const request =
  "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=tool -addext subjectAltName=DNS:tool.test";
execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "pipe" });
const [key, cert] = ["key", "cert"].map((name) => readFileSync(`${folder}/${name}`));

const web = createServer({ key, cert }, (incoming, response) => incoming.pipe(response));
new WebSocketServer({ server: web }).on("connection", (socket) => socket.on("message", (it) => socket.send(`${it}`)));
const webPort = await listen(web);

const definition = loadSync(fileURLToPath(new URL("programs/ledger.proto", import.meta.url)), { keepCase: true });
const grpc = new Server();
grpc.addService(definition["shop.v1.Ledger"], { Run: (rpc, done) => done(null, rpc.request) });
new ReflectionService(definition).addToServer(grpc);
const security = ServerCredentials.createSsl(null, [{ private_key: key, cert_chain: cert }]);
const grpcPort = await promisify(grpc.bindAsync.bind(grpc))("127.0.0.1:0", security);
atEnd(() => grpc.forceShutdown());

const guard = createAddressGuard({ forbidden: [], resolve: async () => ["127.0.0.1"] });
const trusting = openAdapters({ guard, ca: `${cert}` });
const wary = openAdapters({ guard });

test.each<[string, (host: string) => Endpoint]>([
  ["https", (host) => ({ type: "http", method: "POST", url: `https://${host}:${webPort}` })],
  ["wss", (host) => ({ type: "websocket", idField: "ref", url: `wss://${host}:${webPort}` })],
  ["grpcs", (host) => ({ type: "grpc", method: "shop.v1.Ledger/Run", url: `grpcs://${host}:${grpcPort}` })],
])("%s trusts a private authority, for the right name alone", async (_scheme, at) => {
  const args = [{ text: "x" }, { hosts: ["*"] }] as [{ text: string }, { hosts: string[] }];
  const refused = { kind: "not_sent", message: expect.stringContaining("certificate") };
  expect(content(await call(trusting, at("tool.test"), ...args))).toMatchObject({ text: "x" });
  expect(await call(trusting, at("other.test"), ...args)).toMatchObject(refused);
  expect(await call(wary, at("tool.test"), ...args)).toMatchObject(refused);
});
