// The HTTP endpoints. They ignore Idempotency-Key, so whatever Reach repeats shows as a repeated effect.
import { createServer, type IncomingHttpHeaders } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { COST, ENDPOINTS, type Work } from "../workload.js";
import { createWorker } from "./work.js";

const { port, ...settings } = JSON.parse(process.argv[2] as string);
const perform = createWorker(settings);
const stumbled = new Set<string>();

async function callBack(headers: IncomingHttpHeaders, { id, cost }: Work): Promise<void> {
  const request = {
    method: "POST",
    headers: { authorization: `Bearer ${headers["reach-callback-token"]}`, "content-type": "application/json" },
    body: JSON.stringify({ content: { id }, cost }),
  };
  for (;;) {
    const answer = await fetch(headers["reach-callback-url"] as string, request).catch(() => undefined);
    await answer?.body?.cancel();
    if (answer && answer.status < 500 && answer.status !== 429) return;
    await sleep(300);
  }
}

createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const work = (await json(request).catch(() => undefined)) as Work | undefined;
  const offer = ENDPOINTS.find(({ name }) => request.url === `/${name}`);
  if (!work || !offer) return;
  const { id, cost, stumbles, holds } = work;
  const later = offer.name === "tool.later" || holds;
  if (later) response.writeHead(202).end();
  await perform(work, { offer });
  if (later) return callBack(request.headers, work);
  const status = stumbles && stumbled.size < stumbled.add(id).size ? 503 : 200;
  response.writeHead(status, { "content-type": "application/json", ...(cost !== COST && { "reach-cost": cost }) });
  response.end(JSON.stringify({ id }));
}).listen(port, "127.0.0.1", () => console.log("ready"));
