import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { closeAll, connectMcp, hasShared, REVISIONS, SHARED } from "./support.js";

describe.skipIf(!hasShared)("real documents", { timeout: 600_000 }, () => {
  let reach: TestReach;
  let tool: TestTool;
  beforeAll(async () => {
    [reach, tool] = await Promise.all([startReach(), startTool()]);
  });
  afterAll(async () => {
    await Promise.all([reach.stop(), tool.stop(), closeAll()]);
    expect(reach.output()).not.toContain('"level":"error"');
  });
  const adminOf = (tenant: string) => reach.agent("admin", { tenant, roles: ["admin"], hosts: ["127.0.0.1"] });

  const sources = (["openapi", "mcp", "a2a"] as const).flatMap((kind) =>
    (hasShared ? readdirSync(join(SHARED, "imports", kind)) : []).map((file) => [kind, file] as const),
  );

  test.each(sources)("%s %s imports and applies, and leads only to loopback", async (kind, file) => {
    const admin = await adminOf(`${kind}-${file.split(".")[0]}`);
    const { declarations } = await importSource(kind, join(SHARED, "imports", kind, file), { baseUrl: tool.url });
    await admin.apply(printDeclarations(declarations));
    const { capabilities } = (await admin.get("/v1/capabilities?page_size=1000")).body;
    expect(capabilities).toHaveLength(declarations.length);
    for (const { offers } of capabilities) expect(offers[0].endpoint).toContain(` ${tool.url}`);
    const { tools } = await (await connectMcp(`${reach.url}/mcp?tools=plain`, admin.token, REVISIONS[1])).listTools();
    expect(tools).toHaveLength(capabilities.length + 4);
  });
});
