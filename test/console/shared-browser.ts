import { chromium } from "playwright-core";
import { chromiumOptions, chromiumPath } from "../../scripts/chromium.mjs";

/** One Chromium for the whole run. Each tab has a context of its own, so tests share nothing else. */
export default async function setup() {
  if (!chromiumPath || process.env.REACH_TEST_BROWSER) return undefined;
  const server = await chromium.launchServer({ ...chromiumOptions(), host: "127.0.0.1" });
  process.env.REACH_TEST_BROWSER = server.wsEndpoint();
  return () => server.close();
}
