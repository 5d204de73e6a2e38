import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { startReach, type TestReach } from "../support/reach.js";
import { ASKING_TOOLS } from "./conformance-questions.js";
import { createFeatureServer } from "./conformance-server.js";
import { conformanceCommand } from "./conformance-suite.js";
import { closeAll, type Loose, REVISIONS, serve, serveMcp } from "./support.js";

const command = conformanceCommand();
const PATIENCE = new URL("conformance-patience.mjs", import.meta.url).href;

/** The scenarios and checks that Reach does not pass, each with its reason. */
const excused = [
  // The revision 2026-07-28 deprecates logging, sampling and roots.
  "logging-set-level",
  "tools-call-with-logging",
  "tools-call-sampling",
  "input-required-result-basic-sampling",
  "input-required-result-basic-list-roots",
  "input-required-result-multiple-input-requests",
  "input-required-result-capability-check",
  "server-stateless/*-undeclared-capability",
  "server-stateless/*-missing-capability-*",
  "server-stateless/*-no-log-*",
  // Model APIs refuse `allOf` at the top of a schema, so Reach merges it.
  "json-schema-2020-12/sep-2106-composition-keywords-preserved",
  // No tool of Reach's asks for a param in a header.
  "http-custom-header-server-validation",
].map((name) => new RegExp(`^${name.replaceAll("*", ".*")}(/|$)`));

const image = { type: "image", data: "iVBORw0KGgo=", mimeType: "image/png" };
const resource = { type: "resource", resource: { uri: "test://embedded", mimeType: "text/plain", text: "Embedded." } };
const RESULTS = {
  test_simple_text: "This is a simple text response for testing.",
  test_image_content: { content: [image] },
  test_audio_content: { content: [{ type: "audio", data: "UklGRg==", mimeType: "audio/wav" }] },
  test_embedded_resource: { content: [resource] },
  test_multiple_content_types: { content: [{ type: "text", text: "Several kinds:" }, image, resource] },
};

describe.skipIf(!command)("the MCP conformance suite", () => {
  let reach: TestReach;
  let url: string;
  const providers: { close(options: { graceMs: number }): Promise<void> }[] = [];

  beforeAll(async () => {
    reach = await startReach();
    const { client, token } = await reach.agent("suite", { provide: ["*"], scopes: ["*"] });
    const provide = async (name: string, handler: (call: Loose) => unknown, more = {}) =>
      providers.push(await client.provide({ name, description: `The suite's ${name}`, ...more }, handler));
    for (const [name, result] of Object.entries(RESULTS)) await provide(name, () => result);
    for (const [name, handler] of Object.entries(ASKING_TOOLS)) await provide(name, handler);
    await provide("test_error_handling", () => Promise.reject(new Error("This tool always fails")));
    await provide("test_tool_with_progress", async ({ progress }) => {
      for (const fraction of [0, 0.5, 1]) {
        const shown = relayed + 1;
        await progress("working", fraction);
        await expect.poll(() => relayed).toBeGreaterThanOrEqual(shown);
      }
      return "done";
    });
    await provide("json_schema_2020_12_tool", () => "done", { input_schema: SCHEMA });
    const admin = await reach.agent("admin", { roles: ["admin"], hosts: ["127.0.0.1"] });
    const { declarations } = await importSource("mcp", await serveMcp(createFeatureServer), { prefix: "suite" });
    await admin.apply(printDeclarations(declarations));
    let changes = 0;
    const trigger = async () => void (await provide(`added_${changes++}`, () => "done"));
    await provide("test_trigger_tool_change", trigger);
    await provide("test_trigger_prompt_change", () =>
      admin.client.publish({ capability: "suite.prompts", type: "list_changed" }),
    );
    // The suite has no way to send a token.
    let relayed = 0;
    url = await serve((incoming, response) => {
      const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
      const outgoing = request(`${reach.url}/mcp?tools=plain`, { method: incoming.method, headers }, (answer) => {
        answer.on("data", (chunk) => (relayed += String(chunk).split("notifications/progress").length - 1));
        answer.pipe(response.writeHead(answer.statusCode as number, answer.headers));
      });
      incoming.pipe(outgoing.on("error", () => response.destroy()));
    });
  });
  afterAll(async () => {
    await closeAll();
    await Promise.all(providers.map((provider) => provider.close({ graceMs: 0 })));
    await reach.stop();
  });

  test.each(REVISIONS)("passes for all that Reach advertises in %s", async (revision) => {
    const [node, script] = command as [string, string];
    const out = mkdtempSync(join(tmpdir(), "reach-conformance-"));
    const args = [script, "server", "--url", `${url}/mcp`, "--suite", "all", "--spec-version", revision, "-o", out];
    await new Promise((resolve) => execFile(node, ["--import", PATIENCE, ...args], { maxBuffer: 1 << 26 }, resolve));
    const checks = readdirSync(out).flatMap((folder) =>
      JSON.parse(readFileSync(join(out, folder, "checks.json"), "utf8")).map((check: Loose) => ({
        ...check,
        name: `${folder.replace(/^server-|-\d{4}-\d\d-\d\dT.*/g, "")}/${check.id}`,
      })),
    );
    const failed = checks.filter(({ status, name }) => status === "FAILURE" && !excused.some((one) => one.test(name)));
    const failures = failed.map(({ name, errorMessage }) => `${name}: ${errorMessage}`);
    expect(failures, failures.join("\n")).toEqual([]);
    expect(checks.filter(({ status }) => status === "SUCCESS").length).toBeGreaterThan(70);
  });
});

const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object", properties: { city: { type: "string" } } } },
  properties: { name: { type: "string" }, address: { $ref: "#/$defs/address" }, phone: {}, email: {} },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { required: ["name"] },
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
};
