// The HTTP endpoints, and their check.
import { createServer, type IncomingHttpHeaders } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import { openLog } from "../history.js";
import { ENDPOINTS, type Work } from "../workload.js";
import { type Answer, createWorker } from "./work.js";

const { port, ...settings } = JSON.parse(process.argv[2] as string);
const { perform, check } = createWorker(settings);
const log = openLog(settings.file);
const JSON_TYPE = { "content-type": "application/json" };

async function callBack(headers: IncomingHttpHeaders, id: string, answer: Answer): Promise<void> {
  const post = {
    method: "POST",
    headers: { authorization: `Bearer ${headers["reach-callback-token"]}`, ...JSON_TYPE },
    body: JSON.stringify(answer),
  };
  for (;;) {
    const response = await request(headers["reach-callback-url"] as string, post).catch(() => undefined);
    await response?.body.dump().catch(() => {});
    if (response?.statusCode === 200) return;
    if (response && ![429, 503].includes(response.statusCode))
      return log({ kind: "rejected", id, reason: `${response.statusCode}` });
    await sleep(300);
  }
}

createServer({ keepAliveTimeout: 600_000 }, async (incoming, response) => {
  const { url, headers } = incoming;
  const body = await json(incoming).catch(() => undefined);
  if (!body) return;
  const offer = ENDPOINTS.find(({ name }) => url === `/${name}`);
  if (!offer) {
    const { call_id: callId, attempt } = body as { call_id: string; attempt: number };
    return response.writeHead(200, JSON_TYPE).end(JSON.stringify(check({ callId, attempt })));
  }
  const work = body as Work;
  const later = offer.name === "tool.later" || work.holds;
  if (later) response.writeHead(202).end();
  const [callId, attempt] = [headers["idempotency-key"] as string, Number(headers["reach-attempt"])];
  const answer = await perform(work, { offer, callId, attempt });
  if (later) return answer.status === "never_ran" || callBack(headers, work.id, answer);
  if (answer.status !== "success") return response.writeHead(answer.status === "failed" ? 503 : 409).end();
  response.writeHead(200, { ...JSON_TYPE, ...(answer.cost && { "reach-cost": answer.cost }) });
  response.end(JSON.stringify(answer.content));
}).listen(port, "127.0.0.1", () => console.log("ready"));
