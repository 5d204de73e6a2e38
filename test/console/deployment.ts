import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startBalancer } from "../support/balancer.js";
import { selfSigned } from "../support/certificate.js";
import { startIssuer, type TestIssuer } from "../support/issuer.js";
import { clusterConfig, type ReachOptions, startReach, type TestReach } from "../support/reach.js";

/** The projects `console`, `console-replicas` and `console-tls` run the same files in these ways. */
export const way = (process.env.REACH_TEST_CONSOLE ?? "embedded") as "embedded" | "replicas" | "tls";

export interface Deployment {
  /** Where a browser finds the console. */
  url: string;
  /** The server, or the first replica, reached directly. */
  reach: TestReach;
  /** Its group Platform has the role admin. */
  issuer?: TestIssuer;
  stop(): Promise<unknown>;
}

export async function deploy(options: ReachOptions = {}): Promise<Deployment> {
  if (way === "replicas") return onTwoReplicas(options);
  if (way === "tls") return behindTls(options);
  const reach = await startReach(options);
  return { url: reach.url, reach, stop: () => reach.stop() };
}

/** The browser's requests go to each replica in turn. */
async function onTwoReplicas(options: ReachOptions): Promise<Deployment> {
  const targets: string[] = [];
  const front = await startBalancer(targets);
  const config = { ...(await clusterConfig()), public_url: front.url, ...options.config };
  const replicas = await Promise.all([startReach({ ...options, config }), startReach({ ...options, config })]);
  targets.push(...replicas.map(({ url }) => url));
  const stop = () => Promise.all([front.close(), ...replicas.map((replica) => replica.stop())]);
  return { url: front.url, reach: replicas[0], stop };
}

async function behindTls(options: ReachOptions): Promise<Deployment> {
  const targets: string[] = [];
  const folder = mkdtempSync(join(tmpdir(), "reach-test-"));
  const front = await startBalancer(targets, selfSigned(folder)).finally(() => rmSync(folder, { recursive: true }));
  const issuer = await startIssuer({ redirectUris: [`${front.url}/oauth/callback`] });
  const oidc = [{ ...issuer.settings, agent_prefix: "staff:", roles: { Platform: ["admin"] } }];
  const config = { public_url: front.url, ...options.config, access: { oidc, ...options.config?.access } };
  const reach = await startReach({ ...options, config });
  targets.push(reach.url);
  return { url: front.url, reach, issuer, stop: () => Promise.all([front.close(), issuer.close(), reach.stop()]) };
}
