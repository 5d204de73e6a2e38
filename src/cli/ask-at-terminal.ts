import { createInterface } from "node:readline/promises";
import { isJsonObject, type Json, type JsonObject, parseStrictJson, stringifyJson } from "../base/json.js";
import { createValidator } from "../declarations/schema.js";
import type { NewAnswer, Question } from "../sdk/types.js";
import { note } from "./output.js";

/** Puts a question to the person at the terminal. Ctrl-C or Ctrl-D leaves it open. */
export async function askAtTerminal({ message, url, schema }: Question): Promise<NewAnswer | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<undefined>((resolve) => terminal.once("close", () => resolve(undefined)));
  const read = (prompt: string): Promise<string | undefined> =>
    Promise.race([closed, terminal.question(prompt).catch(() => undefined)]);
  try {
    note(`The call asks: ${message}`);
    if (url) note(`It wants you to open: ${url}`);
    const agreed = await read(schema ? "Answer it? [y/N] " : "Accept? [y/N] ");
    if (agreed === undefined) return undefined;
    if (!/^\s*y(es)?\s*$/i.test(agreed)) return { action: "decline" };
    if (!schema) return { action: "accept" };
    const fields = Object.entries(isJsonObject(schema.properties) ? schema.properties : {});
    const check = createValidator(schema as JsonObject);
    if (fields.length === 0) return undefined;
    for (;;) {
      const content: [string, Json][] = [];
      for (const [name, field] of fields) {
        note(`${name} ${stringifyJson(field)}`);
        const typed = await read("> ");
        if (typed === undefined) return undefined;
        if (typed !== "") content.push([name, isJsonObject(field) && field.type === "string" ? typed : asJson(typed)]);
      }
      const problems = check(Object.fromEntries(content));
      if (problems.length === 0) return { content: Object.fromEntries(content) };
      for (const problem of problems) note(`${problem.field} ${problem.message}`);
    }
  } finally {
    terminal.close();
  }
}

function asJson(typed: string): Json {
  try {
    return parseStrictJson(typed);
  } catch {
    return typed;
  }
}
