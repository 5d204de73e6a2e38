import { createReadStream } from "node:fs";
import { INNER_PATH } from "./recipe.js";

// In protobuf, a tensor's `external_data` entry: the key "location", then the length of a file's name.
const ENTRY = Buffer.from("\x0a\x08location\x12");
const LONGEST_NAME = 127;

/** The files beside an ONNX graph that hold its weights, such as `model.onnx_data`. It need not parse the graph. */
export async function externalDataOf(graphFile: string): Promise<string[]> {
  if (!graphFile.endsWith(".onnx")) return [];
  const names = new Set<string>();
  let bytes = Buffer.alloc(0);
  for await (const chunk of createReadStream(graphFile, { highWaterMark: 1 << 20 })) {
    // An entry may lie across two chunks.
    bytes = Buffer.concat([bytes.subarray(-(ENTRY.length + 1 + LONGEST_NAME)), chunk]);
    for (let at = bytes.indexOf(ENTRY); at >= 0; at = bytes.indexOf(ENTRY, at + 1)) {
      const start = at + ENTRY.length + 1;
      const length = bytes[start - 1] ?? Infinity;
      if (length <= LONGEST_NAME && start + length <= bytes.length)
        names.add(bytes.toString("utf8", start, start + length).replace(/^\.\//, ""));
    }
  }
  const outside = [...names].find((name) => !INNER_PATH.test(name));
  if (outside !== undefined)
    throw new Error(`its weights are in ${JSON.stringify(outside)}, which is not beside its graph`);
  return [...names];
}
