// The HTTP endpoints. They ignore Idempotency-Key, so whatever Reach repeats shows as a repeated effect.
import { createServer, type IncomingHttpHeaders } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { openLog } from "../history.js";
import type { Work } from "../workload.js";

const { port, file } = JSON.parse(process.argv[2] as string);
const log = openLog(file);
const stumbled = new Set<string>();

async function callBack(headers: IncomingHttpHeaders, id: string): Promise<void> {
  const request = {
    method: "POST",
    headers: { authorization: `Bearer ${headers["reach-callback-token"]}`, "content-type": "application/json" },
    body: JSON.stringify({ content: { id } }),
  };
  for (;;) {
    const answer = await fetch(headers["reach-callback-url"] as string, request).catch(() => undefined);
    await answer?.body?.cancel();
    if (answer && answer.status < 500) return;
    await sleep(300);
  }
}

createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const work = (await json(request).catch(() => undefined)) as Work | undefined;
  if (!work) return;
  const { id, workMs, stumbles } = work;
  const later = request.url === "/tool.later";
  if (later) response.writeHead(202).end();
  await sleep(workMs);
  log({ kind: "effect", id, idempotent: request.url === "/tool.again" });
  if (later) return callBack(request.headers, id);
  const status = stumbles && stumbled.size < stumbled.add(id).size ? 503 : 200;
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ id }));
}).listen(port, "127.0.0.1", () => console.log("ready"));
