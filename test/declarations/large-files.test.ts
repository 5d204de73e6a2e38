import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import type { FieldProblem } from "../../src/base/errors.js";
import type { ReadOptions } from "../../src/declarations/document.js";
import { readDocuments } from "../../src/declarations/documents.js";
import { loadFiles } from "../../src/declarations/load.js";
import type { Path } from "../../src/declarations/path.js";
import { outlineYaml } from "../../src/declarations/yaml-outline.js";

const IN_PARTS = { maxDeclarationBytes: 1e6, partCharacters: 1 };

function pathsOf(value: unknown, path: Path = []): Path[] {
  if (typeof value !== "object" || value === null) return [path];
  const members = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return [path, ...members.flatMap(([step, child]) => pathsOf(child, [...path, step]))];
}

/** Every value with its line, or that the text is refused. */
function read(text: string, options: ReadOptions) {
  const problems: FieldProblem[] = [];
  const documents = [...readDocuments({ name: "a.yaml", text }, problems, options)];
  if (problems.length > 0) return "refused";
  return documents.map(({ value, lineOf }) => ({ value, lines: pathsOf(value).map(lineOf) }));
}

const words = fc.constantFrom(
  "a",
  "- b",
  "c, d",
  "[e",
  "f]",
  "capabilities",
  "g: h",
  "two\nlines\n",
  "- i\n- j\n\n",
  "# k",
  "---",
  "",
  "中",
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    words,
    fc.integer(),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(words, tie("value"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));
const shared = { tags: ["anchored"] };
const list = fc.array(fc.oneof({ arbitrary: value, weight: 5 }, { arbitrary: fc.constant(shared), weight: 1 }), {
  minLength: 2,
  maxLength: 6,
});
const style = fc.record({
  collectionStyle: fc.constantFrom("any" as const, "flow" as const),
  indentSeq: fc.boolean(),
  lineWidth: fc.constantFrom(0, 30),
});
const form = fc.oneof(list, fc.record({ agent: value, capabilities: list, after: list }, { noNullPrototype: true }));
const file = fc
  .array(fc.tuple(form, style), { minLength: 1, maxLength: 2 })
  .map((documents) => documents.map(([one, options]) => stringify(one, options)).join("---\n"));

test("a list that is read in parts gives the values and lines that it gives when read whole", () => {
  let divided = 0;
  fc.assert(
    fc.property(file, (text) => {
      if (outlineYaml(text, { mostEntries: 1e6, partCharacters: 1 }).parts.length > 0) divided++;
      expect(read(text, IN_PARTS)).toEqual(read(text, {}));
    }),
    { seed: 14, numRuns: 150 },
  );
  expect(divided).toBeGreaterThan(100);
});

test("a damaged file is refused in parts, or reads as it does whole", () => {
  const damage = fc.constantFrom("", " ", "\n", "-", "- ", ",", "[", "]", "}", '"', ": ", "#", "? ", "|");
  fc.assert(
    fc.property(file, fc.nat(), damage, (sound, place, put) => {
      const at = place % sound.length;
      const text = sound.slice(0, at) + put + sound.slice(at + 1);
      const whole = read(text, {});
      // Parts may be more lenient about the indentation of a list in brackets, but never give other values.
      if (whole !== "refused") expect(read(text, IN_PARTS)).toEqual(whole);
    }),
    { seed: 14, numRuns: 300 },
  );
});

test.each([
  ["a.yaml", `- {name: a, description: a}\n- name: b\n  tags: [${"a,".repeat(1000)}a]\n`],
  ["a.yaml", `capabilities:\n  - name: b\n    tags:\n${"      - a\n".repeat(1000)}`],
  ["a.json", `[{"name": "a", "description": "a"},\n{"name": "b", "tags": [${'"a",'.repeat(1000)}"a"]}]`],
])("%s: a declaration that cannot fit is refused with its line", (name, text) => {
  expect(() => loadFiles([{ name, text }], { maxDeclarationBytes: 1000 })).toThrow(
    /^a\.\w+:[12]: is past the limit of 1000 bytes/,
  );
});

test.each(["a.yaml", "a.json"])("%s: many small declarations and a policy do not count as one", (name) => {
  const tools = Array.from({ length: 200 }, (_, n) => ({ name: `t${n}`, description: "A tool", tags: ["a", "b"] }));
  const policy = { roles: { all: { scopes: Array.from({ length: 600 }, (_, n) => `t${n}`) } } };
  const print = name === "a.json" ? JSON.stringify : stringify;
  for (const forms of [[...tools, { policy }], { capabilities: tools }, [{ capabilities: tools }, { policy }]])
    expect(loadFiles([{ name, text: print(forms) }], { maxDeclarationBytes: 1000 }).declarations).toHaveLength(200);
});
