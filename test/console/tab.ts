import axe from "axe-core";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { expect, onTestFinished } from "vitest";

/** A tab of its own. The test fails if it logs an error, breaks its policy or contacts another origin. */
export async function openTab(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, locale: "en-US", ...options });
  const faults: string[] = [];
  const requested: string[] = [];
  // Chromium logs a refused request and a breach of the content security policy as errors.
  page.on("console", (message) => {
    if (message.type() === "error") faults.push(`${message.text()} ${message.location().url}`);
  });
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => requested.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
    expect(requested.filter((one) => new URL(one).origin !== new URL(url).origin)).toEqual([]);
  });
  await page.goto(url);

  const main = page.getByRole("main");
  const shows = (text: string | RegExp) => expect.poll(() => main.innerText()).toMatch(text);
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
    async visit(path: string, text: string | RegExp) {
      await page.evaluate((hash) => location.assign(hash), `#${path}`);
      await shows(text);
      // A part that was slow to load fades in, and axe would judge its contrast half way.
      await page.waitForFunction(
        () => !document.querySelector("[aria-busy=true]") && document.getAnimations().length === 0,
      );
    },
    press: (name: string) => page.getByRole("button", { name, exact: true }).last().click(),
    fill: (label: string, text: string) => page.getByLabel(label, { exact: true }).last().fill(text),
    async seriousFindings(): Promise<string[]> {
      if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
      const { violations } = await page.evaluate<axe.AxeResults>(
        "axe.run({ resultTypes: ['violations'], preload: false })",
      );
      return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    },
  };
}
