import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { tempFolder } from "../stores/fixtures.js";
import { missing, requireProgram } from "../support/programs.js";

const ALERTS = resolve("deploy/helm/agent-reach/files/alerts.yaml");
const rules: { alert: string; annotations: { runbook_url: string } }[] = parse(readFileSync(ALERTS, "utf8")).groups[0]
  .rules;

/** For each alert, a series and half an hour of its values: when all is well, and when the alert is due. */
const CASES: Record<string, [series: string, well: string, due: string]> = {
  ReachDown: ['up{job="agent-reach"}', "1+0x30", "0+0x30"],
  ReachDirectoryStale: ["reach_directory_staleness_seconds", "0.2+0x30", "0+60x30"],
  ReachStoreUnavailable: ['reach_refusals_total{reason="store_unavailable"}', "0+0x27 9 9 9", "0+9x30"],
  ReachOverloaded: ['reach_refusals_total{reason="overloaded"}', "0+0x27 9 9 9", "0+9x30"],
  ReachQueueOld: ["reach_queue_oldest_seconds", "30+0x30", "0+60x30"],
  ReachApprovalWaiting: ["reach_approval_oldest_seconds", "0+60x30", "3000+60x30"],
  ReachApprovalChannelFailing: ["reach_failing_approval_channels", "0+0x27 1 1 1", "1+0x30"],
  ReachUnknownCalls: ['reach_calls_ended_total{status="unknown"}', "3+0x30", "0+0x27 1 1 1"],
  ReachBreakerOpen: ["reach_open_breakers", "0+0x28 1 1", "1+0x30"],
  ReachIndexUnavailable: ["reach_index_available", "1+0x30", "0+0x30"],
  ReachEtcdQuota: ['etcd_mvcc_db_total_size_in_bytes{job="reach-etcd"}', "10+0x30", "90+0x30"],
};

test("each alert links to its section of the runbook", () => {
  const sections = [...readFileSync("docs/runbook.md", "utf8").matchAll(/^## (Reach\w+)$/gm)];
  expect(rules.map(({ alert, annotations }) => [alert, annotations.runbook_url])).toEqual(
    sections.map(([, name]) => [name, `docs/runbook.md#${name?.toLowerCase()}`]),
  );
});

describe.skipIf(missing("promtool"))("promtool", () => {
  const promtool = (...args: string[]) => execFileSync(requireProgram("promtool"), args, { encoding: "utf8" });

  test("accepts the rules", () => {
    expect(promtool("check", "rules", ALERTS)).toContain(`${rules.length} rules found`);
  });

  test("sees each alert fire when it is due, and only then", () => {
    expect(Object.keys(CASES)).toEqual(rules.map(({ alert }) => alert));
    const tests = Object.entries(CASES).flatMap(([alert, [series, ...histories]]) =>
      histories.map((values, firing) => ({
        name: `${alert} ${values}`,
        interval: "1m",
        input_series: [
          { series, values },
          { series: 'etcd_server_quota_backend_bytes{job="reach-etcd"}', values: "100+0x30" },
        ],
        promql_expr_test: [
          {
            expr: `count(ALERTS{alertname="${alert}", alertstate="firing"}) or vector(0)`,
            eval_time: "30m",
            exp_samples: [{ labels: "{}", value: firing }],
          },
        ],
      })),
    );
    const file = join(tempFolder(), "tests.json");
    writeFileSync(file, JSON.stringify({ rule_files: [ALERTS], tests }));
    expect(promtool("test", "rules", file)).toContain("SUCCESS");
  });
});
