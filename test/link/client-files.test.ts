// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of clients' files
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, join } from "node:path";
import fc from "fast-check";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { loadLinkFile } from "../../src/link/link-file.js";

const project = mkdtempSync(join(tmpdir(), "reach-project-"));
afterAll(() => rmSync(project, { recursive: true }));
afterEach(() => void vi.unstubAllEnvs());

const load = (file: object, name = join(project, ".vscode/mcp.json")) =>
  loadLinkFile({ name, text: JSON.stringify(file) }, undefined);
const commandOf = (entry: object, name?: string) => load({ mcpServers: { a: entry } }, name).mcpServers[0]?.command;

test("reads Claude Desktop's file as Windows saves it", () => {
  const text = `\uFEFF{\r
    // Mine\r
    "preferences": {},\r
    "mcpServers": {\r
      "My Files": { "type": "stdio", "command": "npx", "args": ["-y", 8080], "env": { "DEBUG": true }, "cwd": "x" },\r
      "off": { "command": "x", "args": ["\${input:never}"], "disabled": true },\r
    }\r
  }`;
  const file = loadLinkFile({ name: join(project, "claude_desktop_config.json"), text }, undefined);
  const command = { argv: ["npx", "-y", "8080"], filledEnv: { DEBUG: "true" }, cwd: join(project, "x") };
  expect(file).toMatchObject({ mcpServers: [{ name: "My_Files", command }], missingInputs: [] });
  expect(file.warnings).toEqual([expect.stringMatching(/Ignored in .*: preferences/)]);
});

test("reads VS Code's file and its settings, with inputs and an envFile", () => {
  vi.stubEnv("REACH_INPUT_API_KEY", "k${userHome}").stubEnv("TEAM", "blue");
  writeFileSync(join(project, ".env"), '\uFEFF  # Mine\r\nexport A="one # two"\r\nB=${TEAM}\r\nKEY=old\r\nGONE=x\r\n');
  const file = {
    inputs: [
      { type: "promptString", id: "api-key", password: true },
      { type: "pickString", id: "stage", options: ["dev", { label: "Live", value: "prod" }], default: "dev" },
    ],
    servers: {
      local: {
        command: "${userHome}${/}run",
        args: ["${workspaceFolder}", "${workspaceFolderBasename}", "${input:stage}", "~/a", "${x%.txt}"],
        env: { KEY: "${input:api-key}", GONE: null },
        envFile: "${workspaceFolder}/.env",
        dev: { watch: "src/**" },
      },
      remote: { type: "sse", url: "https://${env:TEAM}.test/sse", headers: { "X-Key": "${input:api-key}" } },
    },
  };
  for (const { mcpServers, warnings } of [load(file), load({ mcp: file })]) {
    expect(warnings).toEqual([]);
    expect(mcpServers.map(({ command }) => command)).toEqual([
      {
        argv: [`${homedir()}/run`, project, basename(project), "dev", `${homedir()}/a`, "${x%.txt}"],
        cwd: project,
        filledEnv: { A: "one # two", B: "${TEAM}", KEY: "k${userHome}" },
      },
      { url: "https://blue.test/sse", headers: { "X-Key": "k${userHome}" }, transport: "sse" },
    ]);
  }
});

test("takes a whole command line, and leaves a program the variables of its own env", () => {
  expect(commandOf({ command: `npx -y 'a b' --in="\${workspaceFolder}"` })?.argv).toEqual([
    "npx",
    "-y",
    "a b",
    `--in=${project}`,
  ]);
  writeFileSync(join(project, "my server"), "");
  expect(commandOf({ command: "./my server" })?.argv).toEqual(["./my server"]);
  const bridge = { command: "mcp-remote", args: ["Authorization:${AUTH}"], env: { AUTH: "Bearer x" } };
  expect(commandOf(bridge)?.argv).toEqual(["mcp-remote", "Authorization:${AUTH}"]);
});

test("a file for all workspaces does not make the home folder the workspace", () => {
  const entry = { command: "x", args: ["${workspaceFolder}"] };
  for (const name of [join(homedir(), ".cursor/mcp.json"), join(project, "Code/User/mcp.json")])
    expect(load({ mcpServers: { entry } }, name).warnings[0]).toContain("set REACH_WORKSPACE_FOLDER");
  vi.stubEnv("REACH_WORKSPACE_FOLDER", project);
  expect(commandOf(entry, join(homedir(), ".cursor/mcp.json"))).toMatchObject({ argv: ["x", project], cwd: project });
});

test.each([
  [{ command: "x", env: { A: "${input:my.key}", B: "${env:NO_SUCH}" } }, /set REACH_INPUT_MY_KEY; .*variable NO_SUCH/],
  [{ command: "x", args: ["${config:python.path}"] }, /\$\{config:python.path\} is known only to the editor/],
  [{ command: "x", cwd: "${workspaceFolder:other}" }, /another folder/],
  [{ command: "x", envFile: "none.env" }, /envFile .*none.env does not exist/],
  [{ command: "x", envFile: "." }, /is not a file/],
  [{ command: "x", sandboxEnabled: true }, /sandbox/],
  [{ url: "${env:NO_SUCH}/mcp" }, /NO_SUCH, which is not set$/],
  [{ url: "unix:///run/a.sock" }, /must start with http/],
  [{ url: "https://a.test", headers: { "a b": "c" } }, /not a header's name/],
  [{ url: "https://a.test", headers: { Key: "Bearer\u00a0c" } }, /header Key holds .* outside ASCII/],
  ["npx", /must be a map/],
])("leaves out %j alone, and says why", (entry, cause) => {
  const { mcpServers, warnings } = load({ servers: { bad: entry, good: { command: "x" } } });
  expect(mcpServers.map(({ name }) => name)).toEqual(["good"]);
  expect(warnings).toEqual([expect.stringMatching(cause)]);
});

test("an input's value arrives as it is, whatever it holds", () => {
  const piece = fc.constantFrom("${", "}", "env:HOME", "userHome", "$&", "~", " ", "'", "a");
  const property = fc.property(fc.string({ unit: piece }), (value) => {
    vi.stubEnv("REACH_INPUT_K", value);
    const command = commandOf({ command: "x", args: ["${input:k}"], env: { K: "${input:k}" } });
    expect(command).toMatchObject({ argv: ["x", value], filledEnv: { K: value } });
  });
  fc.assert(property, { seed: 18, numRuns: 100 });
});
