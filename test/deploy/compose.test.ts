import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing, requireProgram } from "../support/programs.js";

interface Service {
  build?: { context: string; dockerfile?: string };
  ports?: { host_ip: string }[];
  volumes?: { type: string; source: string }[];
}

describe.skipIf(missing("docker-compose")).each(["compose", "link"])("deploy/%s/compose.yaml", (folder) => {
  const load = (env: Record<string, string>) =>
    spawnSync(requireProgram("docker-compose"), ["-f", `deploy/${folder}/compose.yaml`, "config", "--format=json"], {
      env,
      encoding: "utf8",
    });

  test("loads, names only files that exist, and publishes on loopback alone", () => {
    const { stdout, stderr } = load({
      REACH_ADMIN_TOKEN: "a",
      POSTGRES_PASSWORD: "b",
      REACH_URL: "c",
      REACH_TOKEN: "d",
      REACH_LINK_TOKEN: "e",
    });
    expect(stderr).toBe("");
    const services: Service[] = Object.values(JSON.parse(stdout).services);
    const files = services.flatMap(({ build, volumes = [] }) => [
      ...(build?.dockerfile ? [join(build.context, build.dockerfile)] : []),
      ...volumes.filter(({ type }) => type === "bind").map(({ source }) => source),
    ]);
    expect(files).not.toHaveLength(0);
    expect(files.filter((file) => !existsSync(file))).toEqual([]);
    expect(services.flatMap(({ ports = [] }) => ports).filter(({ host_ip }) => host_ip !== "127.0.0.1")).toEqual([]);
  });

  if (folder === "link") {
    test("stops the agent before Link", () => {
      const { agent, link } = JSON.parse(
        load({ REACH_URL: "c", REACH_TOKEN: "d", REACH_LINK_TOKEN: "e" }).stdout,
      ).services;
      expect(Object.keys(agent.depends_on)).toContain("link");
      expect([Object.keys(link.depends_on), link.network_mode]).toEqual([["network"], agent.network_mode]);
    });
  }

  test("has no default secret", () => {
    expect(load({}).stderr).toContain("set it to");
  });
});
