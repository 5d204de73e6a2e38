// Makes docs/images/console.png from `reach demo --keep`. Run after a build: node scripts/screenshot.mjs [MINUTES]
// The charts have a step a minute, so the shop first works for MINUTES (default 9).
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { launchChromium } from "./chromium.mjs";

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const cli = inProject("dist/src/cli/main.js");
const minutes = Number(process.argv[2] ?? 9);
if (!(minutes >= 0)) throw new Error("Usage: node scripts/screenshot.mjs [MINUTES]");

async function dataFolderOf(demo) {
  for await (const line of createInterface(demo.stdout)) {
    const folder = /cat '(.*)\/admin\.token'/.exec(line)?.[1];
    if (folder) return folder;
  }
  throw new Error("The demo ended before its tour did");
}

const browser = await launchChromium();
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^REACH_(URL|TOKEN)$/.test(name)));
const demo = spawn(process.execPath, [cli, "demo", "--keep"], { env, stdio: ["ignore", "pipe", "inherit"] });
const exited = once(demo, "exit");
try {
  const data = await dataFolderOf(demo);
  console.log(`The shop is open on ${data}. Letting it work for ${minutes} minutes.`);
  await sleep(minutes * 60_000);
  const link = execFileSync(process.execPath, [cli, "console", "--no-open", "--data", data], { env, encoding: "utf8" });
  const page = await browser.newPage({ viewport: { width: 1360, height: 920 }, locale: "en-US", colorScheme: "light" });
  await page.goto(link.trim());
  await page.getByRole("region", { name: "Spend" }).locator(".recharts-rectangle").first().waitFor();
  await page.screenshot({ path: inProject("docs/images/console.png"), animations: "disabled" });
  console.log("Wrote docs/images/console.png");
} finally {
  demo.kill("SIGINT");
  await Promise.all([exited, browser.close()]);
}
