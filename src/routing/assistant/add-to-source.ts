import { isMap, isNode, isScalar, LineCounter, parseAllDocuments, visit } from "yaml";

/**
 * Inserts `written_examples` after the description of each declaration, given by its first line, and changes nothing
 * else. It handles block YAML only, so load the result to see whether it says what it should.
 */
export function addToSource(source: string, examplesByLine: Map<number, string[]>): string {
  const lines = new LineCounter();
  const newline = source.includes("\r\n") ? "\r\n" : "\n";
  const text = source.endsWith("\n") ? source : source + newline;
  const insertions: { at: number; added: string }[] = [];
  for (const document of parseAllDocuments(text, { lineCounter: lines, uniqueKeys: false })) {
    visit(document, (_key, node) => {
      if (!isMap(node) || node.flow || !node.range) return;
      const examples = examplesByLine.get(lines.linePos(node.range[0]).line);
      const { key, value } = node.items.find((pair) => isScalar(pair.key) && pair.key.value === "description") ?? {};
      if (!examples || !isNode(key) || !key.range || !isNode(value) || !value.range) return;
      const indent = " ".repeat(lines.linePos(key.range[0]).col - 1);
      const added = ["written_examples:", ...examples.map((example) => `  - ${JSON.stringify(example)}`)];
      insertions.push({
        at: text.indexOf("\n", value.range[1] - 1) + 1,
        added: added.map((line) => indent + line + newline).join(""),
      });
    });
  }
  return insertions
    .sort((a, b) => b.at - a.at)
    .reduce((result, { at, added }) => result.slice(0, at) + added + result.slice(at), text);
}
