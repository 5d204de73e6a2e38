// How long an apply of 50,000 capabilities takes, and what it costs other callers:
//   tsx bench/apply.ts [--count 50000] [--model] [--forms list,documents,lines,agent]
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { stringify } from "yaml";
import { benchmark, filler, memoryMiB, PARAMS, startEcho, startSubject, stopAll } from "./support/setup.js";

const { values: flags } = parseArgs({
  options: {
    count: { type: "string", default: "50000" },
    model: { type: "boolean", default: false },
    forms: { type: "string", default: "list,documents,lines,agent" },
  },
});

/** The processor time of a process and its threads. It holds on a busy machine too. Linux only. */
function cpuSeconds(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  return (Number(user) + Number(system)) / 100;
}

const asLines = (tools: object[]): string => tools.map((tool) => JSON.stringify(tool)).join("\n");
const FORMS: Record<string, { what: string; name: string; print(tools: object[]): string }> = {
  list: { what: "one YAML list", name: "a.yaml", print: (tools) => tools.map((tool) => stringify([tool])).join("") },
  documents: {
    what: "YAML documents",
    name: "a.yaml",
    print: (tools) => tools.map((tool) => stringify(tool)).join("---\n"),
  },
  lines: { what: "JSON Lines", name: "a.jsonl", print: asLines },
  agent: { what: "JSON Lines from an agent that is no admin", name: "a.jsonl", print: asLines },
};

await benchmark(async () => {
  const count = Number(flags.count);
  for (const form of flags.forms.split(",")) {
    const { what, name, print } = FORMS[form] as (typeof FORMS)[string];
    const tool = await startEcho();
    const text = print(filler(count, tool));
    const reach = await startSubject(tool, { model: flags.model });
    const grants = { provide: ["tool.*"], hosts: ["127.0.0.1"] };
    const { client } = form === "agent" ? await reach.agent("team", grants) : reach.operator;

    const seen = { peakMiB: 0, slowestCallMs: 0, failedCalls: 0, longestSilenceMs: 0 };
    let applying = true;
    const calling = (async () => {
      while (await sleep(250, applying)) {
        const sent = performance.now();
        if ((await reach.operator.invoke({ capability: "echo", params: PARAMS })).status !== 200) seen.failedCalls++;
        seen.slowestCallMs = Math.max(seen.slowestCallMs, Math.round(performance.now() - sent));
        seen.peakMiB = Math.max(seen.peakMiB, memoryMiB(reach.pid()));
      }
    })();

    const started = performance.now();
    const cpuBefore = cpuSeconds(reach.pid());
    const stages = new Map<string, string>();
    let heardAt = started;
    function onProgress({ stage }: { stage: string }): void {
      seen.longestSilenceMs = Math.max(seen.longestSilenceMs, Math.round(performance.now() - heardAt));
      heardAt = performance.now();
      if (!stages.has(stage))
        stages.set(
          stage,
          `${stage} from ${((heardAt - started) / 1000).toFixed(1)} s (CPU ${(cpuSeconds(reach.pid()) - cpuBefore).toFixed(1)})`,
        );
    }
    const { changes, warnings } = await client.apply([{ name, text }], { onProgress });
    onProgress({ stage: "done" });
    applying = false;
    await calling;
    const last = await reach.operator.invoke({
      capability: `tool.${count - 1}`,
      params: { [`field_${(count - 1) % 50}`]: "x" },
    });
    console.log(
      `${what}, ${(text.length / 1e6).toFixed(1)} MB, ${changes.length} changes: ${[...stages.values()].join(", ")}`,
    );
    console.log(
      `  ${JSON.stringify(seen)}; the last one, called by name: ${last.body.status ?? last.body.error.reason}`,
    );
    console.log(`  ${warnings[0] ?? "No warning."}\n`);
    await stopAll();
  }
});
