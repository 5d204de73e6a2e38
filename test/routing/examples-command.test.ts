import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadFiles } from "../../src/declarations/load.js";
import { readSourceFiles } from "../../src/declarations/read.js";
import type { SourceFile } from "../../src/declarations/types.js";
import { assistantSettings } from "../../src/routing/assistant/settings.js";
import { writeForFiles } from "../../src/routing/assistant/write-for-files.js";
import { newUser } from "../cli/run.js";
import { type ChatScript, chatEndpoint } from "./chat-endpoint.js";

const AWKWARD = ['say "hi": now', "- # not a comment", "null", "查一下 {它}", "back\\slash"];

async function endpoint(script: ChatScript = () => ({ examples: AWKWARD })) {
  const chat = await chatEndpoint(script);
  onTestFinished(chat.close);
  return chat;
}

function declared(files: SourceFile[]) {
  const { declarations, policy } = loadFiles(files);
  return { policy, declarations: declarations.map(({ origin: _, ...declaration }) => declaration) };
}

test("what it prints for a folder declares the same, with examples added", async () => {
  const { settings } = await endpoint();
  const { code, stdout } = await newUser().reach(
    `examples write examples/shop --endpoint ${settings.endpoint} --model m`,
  );
  expect(code).toBe(0);
  const expected = declared(await readSourceFiles(["examples/shop"]));
  const few = expected.declarations.filter(({ capability }) => capability.exampleQueries.length < 5);
  expect(few.length).toBeGreaterThan(0);
  for (const { capability } of few) capability.writtenExamples = AWKWARD;
  expect(declared([{ name: "stdin", text: stdout }])).toEqual(expected);
});

const COMMENTED = `# Our tools
agent: { name: shop, description: The shop }
capabilities:
  - description: Find an order # the usual
    name: order.find
    version: 1.10

  # Folded, and last
  - name: order.list
    description: >
      List orders,
      newest first`;

test.each([
  ["comments", COMMENTED, true],
  ["Windows line ends", COMMENTED.replaceAll("\n", "\r\n"), true],
  ["two offers of one capability", "name: a\ndescription: A\n---\nname: a\ndescription: A\nversion: 2\n", true],
  ["flow style", "- { name: a, description: A }\n", false],
  ["JSON Lines", '{"name": "a", "description": "A"}\n{"name": "b", "description": "B"}\n', false],
  ["some written examples", "name: a\ndescription: A\nwritten_examples: [earlier]\n", false],
])("one file with %s gets its examples, and a second run changes nothing", async (_, text, keptAsWritten) => {
  const chat = await endpoint();
  const write = async (source: string) =>
    (await writeForFiles([{ name: "stdin", text: source }], assistantSettings.parse(chat.settings), () => {})).text;
  const result = await write(text);
  const expected = declared([{ name: "stdin", text }]);
  for (const { capability } of expected.declarations)
    capability.writtenExamples = [...(capability.writtenExamples ?? []), ...AWKWARD];
  expect(declared([{ name: "stdin", text: result }])).toEqual(expected);
  if (keptAsWritten)
    expect(result.replace(/ *written_examples:\r?\n( +- ".*\r?\n)+/g, "").trimEnd()).toBe(text.trimEnd());
  expect(await write(result)).toBe(result);
  expect(chat.requests).toHaveLength(new Set(expected.declarations.map(({ capability }) => capability.name)).size);
});

test("after a failure it prints all that it has, names what is missing, and exits with 1", async () => {
  const chat = await endpoint(({ data }, response) =>
    data.name === "a"
      ? { examples: AWKWARD }
      : void response.writeHead(401).end('{"error": {"message": "bad key k-1"}}'),
  );
  const user = newUser();
  const [config, tools] = [join(user.home, "reach.yaml"), join(user.home, "tools.yaml")];
  writeFileSync(config, JSON.stringify({ routing: { assistant: { ...chat.settings, endpoint_key_env: "KEY" } } }));
  writeFileSync(tools, ["a", "b", "c"].map((name) => `- name: ${name}\n  description: Does ${name}\n`).join(""));
  const { code, stdout, stderr } = await user.as({ KEY: "k-1" })(`examples write ${tools} --config ${config}`);
  expect(code).toBe(1);
  expect(stderr).toMatch(/No examples for b: .* HTTP 401: bad key \[key\]\nNo examples for c: /);
  const { declarations } = declared([{ name: "stdin", text: stdout }]);
  expect(declarations.map(({ capability }) => capability.writtenExamples)).toEqual([AWKWARD, undefined, undefined]);
  expect(chat.requests.map(({ data }) => data.name)).toEqual(["a", "b", "b", "b"]);
  expect(readFileSync(tools, "utf8")).not.toContain("written_examples");

  expect((await user.reach(`examples write ${tools}`)).stderr).toContain("--endpoint and --model");
});
