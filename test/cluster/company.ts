import { launchChromium } from "../../scripts/chromium.mjs";
import { startBalancer } from "../support/balancer.js";
import { startIssuer } from "../support/issuer.js";
import { clusterConfig, startReach } from "../support/reach.js";
import { startTool } from "../support/tool.js";

export type Company = Awaited<ReturnType<typeof startCompany>>;

/** An issuer, two replicas behind one address, a tool and a browser. `more` gives further settings for that address. */
export async function startCompany(more: (url: string) => object | Promise<object> = () => ({})) {
  const targets: string[] = [];
  const [front, tool, browser] = await Promise.all([startBalancer(targets), startTool(), launchChromium()]);
  const issuer = await startIssuer({ redirectUris: [`${front.url}/oauth/callback`] });
  const oidc = [{ ...issuer.settings, agent_prefix: "staff:", roles: { Finance: ["cashier"], Platform: ["admin"] } }];
  const access = { oidc, sign_in: { client_hosts: [new URL(tool.url).host] } };
  const config = { ...(await clusterConfig()), public_url: front.url, access, ...(await more(front.url)) };
  const replicas = await Promise.all([startReach({ config }), startReach({ config })]);
  targets.push(...replicas.map(({ url }) => url));
  return {
    url: front.url,
    issuer,
    tool,
    browser,
    replicas,
    etcd: config.etcd,
    operator: replicas[0].operator,
    async stop() {
      await Promise.all([browser.close(), tool.stop(), ...replicas.map((replica) => replica.stop())]);
      front.close();
      issuer.close();
    },
  };
}
