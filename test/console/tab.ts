import { setTimeout as delay } from "node:timers/promises";
import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";

export type Tab = Awaited<ReturnType<typeof openTab>>;

/** A tab of its own. The test fails if it logs an error, breaks its policy or contacts an origin that is not named. */
export async function openTab(
  browser: Browser,
  url: string,
  options: BrowserContextOptions = {},
  origins: string[] = [],
) {
  const usual = { viewport: { width: 1360, height: 860 }, locale: "en-US", ignoreHTTPSErrors: true };
  const page = await browser.newPage({ ...usual, ...options });
  const faults: string[] = [];
  const requested: string[] = [];
  let lastingRefusal: RegExp | undefined;
  // Chromium logs a refused request and a breach of the content security policy as errors.
  page.on("console", (message) => {
    if (message.type() === "error") faults.push(`${message.text()} ${message.location().url}`);
  });
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => requested.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults.filter((fault) => !lastingRefusal?.test(fault))).toEqual([]);
    expect(requested.filter((one) => ![new URL(url).origin, ...origins].includes(new URL(one).origin))).toEqual([]);
  });
  await page.goto(url);

  const main = page.locator("main");
  const shows = (text: string | RegExp) => expect.poll(() => main.innerText()).toMatch(text);
  const button = (name: string) => page.getByRole("button", { name, exact: true }).last();
  // A part that was slow to load fades in, and axe would judge its contrast half way.
  const loaded = () =>
    page.waitForFunction(() => !document.querySelector("[aria-busy=true]") && document.getAnimations().length === 0);
  return {
    page,
    main,
    requested,
    shows,
    /** Takes the refusals that the test meant to cause. */
    async expectRefused(pattern: RegExp) {
      await expect.poll(() => faults.join("\n")).toMatch(pattern);
      faults.splice(0, faults.length, ...faults.filter((fault) => !pattern.test(fault)));
    },
    /** For a test that ends the tab's sign-in: each read that is under way then is refused, and logged at any time. */
    allowUnauthenticated() {
      lastingRefusal = /status of 401/;
    },
    async visit(path: string, text: string | RegExp) {
      await page.evaluate((hash) => location.assign(hash), `#${path}`);
      await shows(text);
      await loaded();
    },
    /** How many requests the tab has made to an RPC, such as `CreateToken`. */
    sent: (method: string) => requested.filter((one) => one.endsWith(`/${method}`)).length,
    /** Waits for a text anywhere on the page, in dialogs and notifications too. */
    says: (text: string | RegExp) => expect.poll(() => page.locator("body").innerText()).toMatch(text),
    press: (name: string) => button(name).click(),
    dialogButton: (name: string) => page.getByRole("dialog").getByRole("button", { name, exact: true }),
    rowButton: (row: string, name: string) =>
      page.getByRole("row", { name: row }).getByRole("button", { name, exact: true }),
    /** Makes the page read again now, as it does every few seconds and when its tab is shown. */
    refresh: () => page.evaluate("dispatchEvent(new Event('visibilitychange'))"),
    doubleClick: (target: string | Locator, gapMs = 300) =>
      clickTwice(page, typeof target === "string" ? button(target) : target, gapMs),
    /** Holds Enter down on whatever has the focus, for as long as a slow finger does. */
    async holdEnter() {
      for (let repeats = 0; repeats < 8; repeats++) await page.keyboard.down("Enter").then(() => delay(60));
      await page.keyboard.up("Enter");
    },
    fill: (label: string, text: string) => page.getByLabel(label, { exact: true }).last().fill(text),
    async seriousFindings(): Promise<string[]> {
      if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
      await loaded();
      const { violations } = await page.evaluate<axe.AxeResults>(
        "axe.run({ resultTypes: ['violations'], preload: false })",
      );
      return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    },
  };
}

/**
 * Two clicks on one spot, whatever lies there by the second. Each carries its own time, as a real mouse's do, so a busy
 * machine cannot stretch the gap. Both count as first clicks, as they do on a touch screen.
 */
async function clickTwice(page: Page, target: Locator, gapMs: number): Promise<void> {
  await target.hover();
  const box = await target.boundingBox();
  if (!box) throw new Error("There is nothing to click.");
  const spot = { x: box.x + box.width / 2, y: box.y + box.height / 2, button: "left", clickCount: 1 } as const;
  const input = await page.context().newCDPSession(page);
  const start = Date.now();
  for (const at of [start, start + gapMs]) {
    await delay(Math.max(0, at - Date.now()));
    for (const type of ["mousePressed", "mouseReleased"] as const)
      await input.send("Input.dispatchMouseEvent", { ...spot, type, timestamp: at / 1000 });
  }
  await input.detach();
}
