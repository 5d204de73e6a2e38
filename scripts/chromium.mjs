import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export const HOW_TO_GET_CHROMIUM =
  "Chromium was not found. Install it (Debian: apt-get install chromium-headless-shell fonts-noto-cjk), or set REACH_TEST_CHROMIUM to its path.";

// The headless shell comes first: it has the same engine, and spends nothing on a window for each tab.
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
const folders = (process.env.PATH ?? "").split(delimiter);

export const chromiumPath =
  process.env.REACH_TEST_CHROMIUM ??
  NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find((file) => existsSync(file));

/** Playwright itself turns off the browser's background networking, updates and sync. */
export function chromiumOptions() {
  if (!chromiumPath) throw new Error(HOW_TO_GET_CHROMIUM);
  return { executablePath: chromiumPath, args: ["--disable-gpu", "--disable-quic"] };
}

export function launchChromium() {
  return chromium.launch(chromiumOptions());
}
