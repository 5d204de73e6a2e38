import { afterAll, beforeAll, expect } from "vitest";
import { type Agent, onCluster, type ReachOptions, startReach, type TestReach } from "./reach.js";
import { startTool, type TestTool, type ToolHandler } from "./tool.js";

export interface Network {
  reach: TestReach;
  tool: TestTool;
  /** Applies, as the operator, a capability that the tool serves at a path of the same name. */
  serve(name: string, declaration?: object, handler?: ToolHandler): ReturnType<Agent["apply"]>;
}

/** One server and one tool for a file's tests. An error in the server's log fails the file. */
export function useNetwork(options: ReachOptions | (() => ReachOptions) = {}): Network {
  const network = {
    serve: (name, declaration, handler) =>
      network.reach.operator.apply({
        name,
        description: name,
        endpoint: network.tool.endpoint(name, handler),
        ...declaration,
      }),
  } as Network;
  // Without its stores the cluster run skips every test, so there is nothing to start.
  if (process.env.REACH_TEST_STORES === "cluster" && !onCluster) return network;
  beforeAll(async () => {
    network.tool = await startTool();
    network.reach = await startReach(typeof options === "function" ? options() : options);
  });
  afterAll(async () => {
    await Promise.all([network.reach?.stop(), network.tool.stop()]);
    expect(network.reach.output().match(/.*"level":"error".*/g)).toBeNull();
  });
  return network;
}
