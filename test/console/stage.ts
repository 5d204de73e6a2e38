import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, beforeAll, describe } from "vitest";
import { chromiumPath, HOW_TO_GET_CHROMIUM } from "../../scripts/chromium.mjs";
import { signInAtIssuer } from "../support/issuer.js";
import { skipBecause } from "../support/programs.js";
import type { Agent, ReachOptions } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { type Deployment, deploy, way } from "./deployment.js";
import { openTab, type Tab } from "./tab.js";

export const PHONE = { viewport: { width: 390, height: 800 } };

/** Its parts are there from the first `beforeAll` on. */
export interface Stage extends Deployment {
  browser: Browser;
  tool: TestTool;
  operator: Agent;
  /** Opens an address, which may be given from its first slash on, in a tab that is not signed in. */
  open(address: string, options?: BrowserContextOptions): Promise<Tab>;
  /** Opens the console as the agent. With none it is an admin, who goes through the issuer where there is one. */
  signIn(agent?: Agent, options?: BrowserContextOptions): Promise<Tab>;
}

function cannotRun(): boolean {
  if (!chromiumPath) return skipBecause(HOW_TO_GET_CHROMIUM);
  return way === "replicas" && !process.env.REACH_TEST_ETCD && skipBecause("Two replicas need etcd and PostgreSQL.");
}

/** A suite with one deployment and one tool, in the run's browser. */
export function describeConsole(title: string, define: (stage: Stage) => void, options?: ReachOptions): void {
  describe.skipIf(cannotRun())(title, () => {
    const stage = {
      open: (address, settings) =>
        openTab(stage.browser, new URL(address, stage.url).href, settings, stage.issuer ? [stage.issuer.url] : []),
      async signIn(agent, settings) {
        const tab = await (!agent && stage.issuer ? throughIssuer(stage, settings) : withCode(stage, agent, settings));
        await tab.page.getByRole("navigation").first().waitFor();
        return tab;
      },
    } as Stage;
    beforeAll(async () => {
      stage.browser = await chromium.connect(process.env.REACH_TEST_BROWSER as string);
      stage.tool = await startTool();
      Object.assign(stage, await deploy(options));
      stage.operator = stage.reach.operator;
    });
    afterAll(() => Promise.all([stage.browser?.close(), stage.tool?.stop(), stage.stop?.()]));
    define(stage);
  });
}

async function withCode(stage: Stage, agent?: Agent, options?: BrowserContextOptions): Promise<Tab> {
  const { client } = agent ?? (await stage.reach.agent("ada", { roles: ["admin"] }));
  return stage.open(`/#code=${(await client.rpc.console.createSignInCode({})).code}`, options);
}

async function throughIssuer(stage: Stage, options?: BrowserContextOptions): Promise<Tab> {
  stage.issuer?.people.set("ada", { groups: ["Platform"] });
  const tab = await stage.open("/", options);
  await tab.page.getByRole("button", { name: /^(Sign in with|通过) / }).click();
  await signInAtIssuer(tab.page, "ada");
  return tab;
}
