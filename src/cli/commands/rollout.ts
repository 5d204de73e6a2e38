import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { type Command, InvalidArgumentError, Option } from "commander";
import { type Rollout, RolloutSchema, type RolloutVersion } from "../../../gen/reach/v1/registry_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { milliseconds, notEmpty } from "../flags.js";
import { note, printJson } from "../output.js";
import { printTable, rateText, timeText } from "../table.js";

interface RolloutFlags extends ClientFlags {
  version?: string;
  percent?: number;
  clear?: boolean;
  ifRevision?: string;
  window?: number;
}

export function addRolloutCommand(program: Command): void {
  addClientCommand(program, "rollout", "move a share of a capability's calls to a version, and compare the versions", [
    "reach rollout parcel.track --version 2.0.0 --percent 10",
    "reach rollout parcel.track",
    "reach rollout parcel.track --version 2.0.0 --percent 0",
  ])
    .argument("<capability>", "the capability's name", notEmpty)
    .option("--version <version>", "the version to move calls to or from", notEmpty)
    .option("--percent <percent>", "its share of the calls; 0 rolls it back", percentage)
    .addOption(new Option("--clear", "return to the declared weights").conflicts(["version", "percent"]))
    .option(
      "--if-revision <revision>",
      "change nothing if the rollout no longer has this `revision` of --json",
      notEmpty,
    )
    .option("--window <duration>", "how far back the figures go (default: 1h)", milliseconds)
    .action(rollOut);
}

function percentage(text: string): number {
  const percent = /^\d+(\.\d+)?%?$/.test(text) ? Number.parseFloat(text) : Number.NaN;
  if (percent <= 100) return percent;
  throw new InvalidArgumentError("Give a number from 0 to 100.");
}

async function rollOut(capability: string, flags: RolloutFlags, command: Command): Promise<void> {
  const { version, percent, clear, ifRevision } = flags;
  if ((version === undefined) !== (percent === undefined)) command.error("error: --version and --percent go together");
  const { connection } = connect(flags);
  if (clear || version !== undefined) {
    const request = { capability, version, percent, clear, ifRevision };
    await connection.send((rpc, call) => rpc.registry.setRollout(request, call));
    if (clear) note(`${capability} follows its declared weights.`);
    else if (percent === 0) note(`Rolled back: version ${version} gets only the calls that pin it.`);
    else note(`Version ${version} now gets ${percent}% of the calls of ${capability}.`);
  }
  const window = flags.window === undefined ? undefined : durationFromMs(flags.window);
  const answer = await connection.send((rpc, call) => rpc.registry.getRollout({ capability, window }, call));
  const rollout = answer.rollout as Rollout;
  if (flags.json) return printJson(messageJson(RolloutSchema, rollout));
  const othersServe = rollout.versions.some((one) => one.percent);
  printTable(
    ["VERSION", "SHARE", "STATE", "CALLS", "SUCCESS", "LATENCY P50", "LATENCY P95", "AGENTS"],
    rollout.versions.map((one) => rowOf(one, othersServe)),
  );
  const set = rollout.setBy && ` ${rollout.setBy} set the shares at ${timeText(rollout.setAt)}.`;
  note(`The figures cover the calls since ${timeText(rollout.since)}.${set}`);
  for (const one of rollout.versions.filter(({ percent: share, online }) => share && !online))
    note(`warning: version ${one.version} is offline, so its share goes to any other that is not withdrawn.`);
}

function rowOf(one: RolloutVersion, othersServe: boolean): (string | number)[] {
  const { version, percent, online, agents, calls, successes, p50Ms, p95Ms } = one;
  const figures = calls > 0 ? [rateText(successes / calls), `${p50Ms} ms`, `${p95Ms} ms`] : [];
  const unweighted = agents.length === 0 ? "-" : othersServe ? "standby" : "shared";
  return [
    version,
    percent === undefined ? unweighted : `${Number(percent.toFixed(3))}%`,
    !online ? "offline" : calls > 0 && successes === 0 ? "failing" : "online",
    calls,
    ...(calls > 0 ? figures : ["-", "-", "-"]),
    agents.join(", "),
  ];
}
