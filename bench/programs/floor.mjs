// The floors: a pass-through to the tool that checks and stores nothing, on node:http or on Connect's gRPC.
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { Pool } from "undici";
import { InvokeService } from "../../dist/gen/reach/v1/invoke_pb.js";

const [kind, port, toolUrl] = process.argv.slice(2);
const pool = new Pool(toolUrl);

async function callTool(body) {
  const answer = await pool.request({
    path: "/echo",
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  return answer.body.text();
}

function passThrough(request, response) {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", async () =>
    response.setHeader("content-type", "application/json").end(await callTool(Buffer.concat(chunks))),
  );
}

const routes = (router) =>
  router.rpc(InvokeService.method.invoke, async ({ paramsJson }) => ({
    receipt: { contentJson: await callTool(paramsJson) },
  }));
const server = kind === "grpc" ? createHttp2Server(connectNodeAdapter({ routes })) : createServer(passThrough);
server.listen(Number(port), "127.0.0.1", () => console.log("ready"));
