import type { Capability } from "../../gen/reach/v1/registry_pb.js";
import { warnOfAgent } from "../access/name-warnings.js";
import type { Policy } from "../declarations/types.js";
import type { CapabilityFilter } from "../sdk/catalogue.js";
import type { Connection } from "../sdk/connection.js";
import { ReachError } from "../sdk/errors.js";
import { collect, pages } from "./connect.js";
import { note } from "./output.js";

// Warnings about a command that succeeded, but may not do what its user expects.

const MOST_NAMED = 5;

export function listCapabilities(connection: Connection, filter: CapabilityFilter = {}): Promise<Capability[]> {
  return collect(
    pages(Number.POSITIVE_INFINITY, async (page) => {
      const answer = await connection.send((rpc, call) => rpc.registry.list({ ...filter, ...page }, call));
      return [answer.capabilities, answer.nextPageToken];
    }),
  );
}

export function noteWarnings(warnings: string[]): void {
  for (const text of warnings) note(`warning: ${text}`);
}

export function remarkOnAgent(connection: Connection, agent: string): Promise<void> {
  return remark(async () => {
    const [policy, { tokens }] = await Promise.all([
      readPolicy(connection),
      connection.send((rpc, call) => rpc.admin.listTokens({}, call)),
    ]);
    return warnOfAgent(agent, policy, tokens);
  });
}

export function remarkOnExport(connection: Connection, yaml: string): Promise<void> {
  return remark(async () => {
    const names = new Set([...yaml.matchAll(/^[ -]*name: ["']?(.+?)["']?$/gm)].map(([, name]) => name));
    const exported = (await listCapabilities(connection)).filter(({ name }) => names.has(name));
    const leftOut = {
      "the disabled state": exported.filter((one) => one.disabled || one.offers.some((offer) => offer.disabled)),
      "the accepted examples": exported.filter((one) => one.acceptedExamples.length > 0),
    };
    return Object.entries(leftOut).flatMap(([what, all]) => {
      const named = all.slice(0, MOST_NAMED).map(({ name }) => name);
      const more = all.length > named.length ? ` and ${all.length - named.length} more` : "";
      if (all.length === 0) return [];
      return `this leaves out ${what} of ${named.join(", ")}${more}; \`reach backup\` keeps everything`;
    });
  });
}

/** The command has done its work, so a look-up that fails is no failure of it. */
async function remark(find: () => Promise<string[]>): Promise<void> {
  try {
    noteWarnings(await find());
  } catch (error) {
    if (!(error instanceof ReachError)) throw error;
  }
}

async function readPolicy(connection: Connection): Promise<Policy | undefined> {
  const { yaml } = await connection.send((rpc, call) => rpc.admin.getPolicy({}, call));
  const { loadFiles } = await import("../declarations/load.js");
  return loadFiles([{ name: "policy.yaml", text: yaml.trim() || "[]" }]).policy;
}
