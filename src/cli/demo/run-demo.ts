import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadConfig } from "../../config.js";
import { ReachClient } from "../../sdk/client.js";
import { startServer } from "../../server.js";
import { print, printLines } from "../output.js";
import { createDownloadBar } from "../progress.js";
import { stopSignal, whenAborted } from "../stop-signal.js";
import { type Program, SHOP_FOLDER, shopFiles, startProgram } from "./shop.js";
import { runShopDay } from "./shop-day.js";
import { tour } from "./tour.js";

export async function runDemo(keep: boolean, port: number): Promise<void> {
  const data = mkdtempSync(join(tmpdir(), "reach-demo-"));
  process.on("exit", () => rmSync(data, { recursive: true, force: true }));
  let touring = true;
  const stopping = stopSignal();
  const stopped = whenAborted(stopping).then(() => touring && process.exit(130));

  // The user's variables may name real stores or a real collector, which a demo must not touch.
  for (const name of Object.keys(process.env)) {
    if (/^(REACH_(?!MODEL)|OTEL_)/.test(name)) delete process.env[name];
  }
  print("Starting Reach and the tools of a small shop. The first start downloads a model.");
  const config = await loadConfig({ env: { ...process.env, REACH_LOG_LEVEL: "error" }, flags: { data, port } });
  const bar = createDownloadBar();
  const server = await startServer(config, { onDownload: bar.onDownload }).finally(bar.clear);
  const programs: Program[] = [];
  const start = async (file: string, env: NodeJS.ProcessEnv): Promise<Program> => {
    const program = await startProgram(file, { ...process.env, REACH_URL: server.url, ...env });
    programs.push(program);
    return program;
  };

  try {
    const tools = await start("tools.mjs", { PORT: "0" });
    const toolsUrl = tools.greeting.slice(tools.greeting.indexOf("http://"));
    const admin = new ReachClient({ url: server.url, token: server.adminToken });
    await admin.apply(await shopFiles(toolsUrl));
    print(`Reach is on ${server.url}, with ${(await admin.capabilities()).length} tools from ${SHOP_FOLDER}`);

    const tokenOf = async (agent: string): Promise<string> => (await admin.rpc.admin.createToken({ agent })).secret;
    const clientOf = async (agent: string): Promise<ReachClient> =>
      new ReachClient({ url: server.url, token: await tokenOf(agent) });
    const copywriter = { REACH_TOKEN: await tokenOf("copywriter") };
    await tour({
      assistant: await clientOf("shop-assistant"),
      admin,
      clientOf,
      toolsUrl,
      startCopywriter: () => start("copywriter.mjs", copywriter),
    });
    touring = false;
    printLines(keep ? howToTalk(server.url, data) : "\nThat is the tour. To try it yourself: reach demo --keep");
    if (keep) await Promise.all([stopped, runShopDay(clientOf, stopping)]);
  } finally {
    await Promise.all(programs.map((program) => program.kill()));
    await server.close();
  }
}

function howToTalk(url: string, data: string): string {
  return `
The shop stays up, with its agents at work, until you press Ctrl-C. Its console is at ${url}/
In another terminal:

  export REACH_URL=${url} REACH_TOKEN=$(cat '${join(data, "admin.token")}')
  reach console
  reach capabilities
  reach invoke "is this item in stock" -p sku=TEA-01
  reach route "上个月卖得怎么样" --explain
  reach calls
  curl $REACH_URL/v1/route -H "Authorization: Bearer $REACH_TOKEN" --json '{"intent": "cancel my order"}'`;
}
