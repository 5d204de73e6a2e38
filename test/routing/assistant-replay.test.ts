import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startReach } from "../support/reach.js";
import { chatEndpoint } from "./chat-endpoint.js";

const SET = fileURLToPath(new URL("../../../shared/routing/company-zh/", import.meta.url));

const read = (file: string): string => readFileSync(SET + file, "utf8");
const rows = (file: string) =>
  read(file)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test.skipIf(!existsSync(SET))(
  "company-zh's written examples, replayed by an assistant, lift a server's top-1",
  { timeout: 600_000 },
  async () => {
    const examples = new Map(rows("written-examples.jsonl").map(({ name, examples }) => [name, examples]));
    const chat = await chatEndpoint(({ data }) => ({ examples: examples.get(data.name) }));
    onTestFinished(chat.close);
    const assistant = { ...chat.settings, examples_per_minute: 60_000, judgements_per_minute: 0 };
    const reach = await startReach({ model: true, embedded: true, config: { routing: { assistant } } });
    onTestFinished(() => reach.stop());
    const { client, post } = reach.operator;
    await client.apply([{ name: "capabilities.jsonl", text: read("capabilities.jsonl") }]);

    const listed = async () => (await client.rpc.registry.list({ pageSize: 1000 })).capabilities;
    const waiting = async () => (await listed()).filter((one) => one.writtenExamples.length === 0);
    await expect.poll(waiting, { timeout: 500_000, interval: 1000 }).toEqual([]);
    expect(chat.requests).toHaveLength(examples.size);

    const queries = rows("queries.jsonl").filter((query) => query.expect.length > 0);
    let right = 0;
    for (const { intent, expect: names } of queries) {
      const { candidates } = (await post("/v1/route", { intent })).body;
      right += Number(names.includes(candidates[0]?.capability));
    }
    expect(right / queries.length).toBeGreaterThanOrEqual(0.75);
  },
);
