import type { Command } from "commander";
import {
  Decision,
  type RouteResponse,
  RouteResponseSchema,
  type RoutingStep,
  RoutingStepSchema,
} from "../../../gen/reach/v1/router_pb.js";
import { messageJson } from "../../base/message-json.js";
import { encodeArgument } from "../../sdk/arguments.js";
import { spell } from "../../sdk/decode.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty, readTarget, type TargetFlags, wholeNumber, withTargetFlags } from "../flags.js";
import { note, print, printJson, printLines } from "../output.js";
import { remarkOnAgent } from "../remarks.js";
import { formatTable, percent, printTable } from "../table.js";

interface Flags extends ClientFlags, TargetFlags {
  as?: string;
  explain?: boolean;
  limit?: number;
}

export function addRouteCommand(program: Command): void {
  const command = addClientCommand(program, "route", "say which capability a request would reach, and run nothing", [
    'reach route "where is my parcel"',
    'reach route "给客户退款" --as shop-assistant --explain',
  ]);
  withTargetFlags(command)
    .option("--as <agent>", "for admins: answer with the rights of this agent", notEmpty)
    .option("--explain", "show each step's survivors and scores, and why the runner-up lost")
    .option("--limit <n>", "the most candidates to show (default: 5)", wholeNumber)
    .action(async (words: string[], flags: Flags) => {
      const { params, ...target } = await readTarget(words, flags, command);
      const request = {
        ...target,
        paramsJson: encodeArgument("params", params),
        asAgent: flags.as,
        limit: flags.limit,
      };
      const { connection } = connect(flags);
      const { route, steps } = await connection.send<{ route?: RouteResponse; steps?: RoutingStep[] }>(
        async (rpc, call) =>
          flags.explain
            ? rpc.router.explain({ route: request }, call)
            : { route: await rpc.router.route(request, call) },
      );
      if (flags.as) await remarkOnAgent(connection, flags.as);
      if (flags.json) {
        const explained = steps?.map((step) => messageJson(RoutingStepSchema, step));
        return printJson({ ...messageJson(RouteResponseSchema, route as RouteResponse), steps: explained });
      }
      for (const step of steps ?? []) printStep(step);
      printRoute(route as RouteResponse);
      if (target.domain && !steps && route?.candidates.length === 0) {
        note(
          `Nothing is left in the domain ${target.domain}. Add --explain to see why, and which domain may be meant.`,
        );
      }
    });
}

function printStep({ name, summary, remaining, survivors }: RoutingStep): void {
  print(`${name} (${remaining} left): ${summary}`);
  const names = [...new Set(survivors.flatMap(({ scores }) => Object.keys(scores)))];
  const rows = survivors.map((survivor) => [
    survivor.capability,
    ...names.map((score) => survivor.scores[score]?.toFixed(2)),
    survivor.note,
  ]);
  const header = ["capability", ...names, "note"].map((title) => title.toUpperCase());
  printLines(rows.length > 0 ? `${formatTable(header, rows, 0).replace(/^/gm, "  ")}\n` : "");
}

function printRoute({ decision, matcher, candidates, chosenBy, reason }: RouteResponse): void {
  const winner = decision === Decision.MATCHED ? `: ${candidates[0]?.capability}` : "";
  print(`${spell(Decision, decision)}${winner} (by ${matcher})`);
  if (reason) print(`Nothing would run: ${reason}.`);
  if (chosenBy && chosenBy !== "confidence") print(`Chosen by: ${chosenBy}`);
  const rows = candidates.map(({ capability, effect, confidence, online, fits, description }) => [
    capability,
    effect,
    percent(confidence),
    online ? "yes" : "no",
    fits === undefined ? "" : fits ? "yes" : "no",
    description,
  ]);
  printTable(["CAPABILITY", "EFFECT", "CONFIDENCE", "ONLINE", "PARAMS FIT", "DESCRIPTION"], rows, "No candidates.");
}
