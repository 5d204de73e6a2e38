// The tool behind every contender: it answers with the body that it got. As an OTLP sink, it answers with nothing.
import { createServer } from "node:http";

createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    if (request.url === "/v1/traces") response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
    else response.setHeader("content-type", "application/json").end(Buffer.concat(chunks));
  });
}).listen(Number(process.argv[2]), "127.0.0.1", () => console.log("ready"));
