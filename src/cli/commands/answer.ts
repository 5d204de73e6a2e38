import { type Command, Option } from "commander";
import { UserError } from "../../base/errors.js";
import { RefusedError } from "../../sdk/errors.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { EXIT } from "../failure.js";
import { findCall } from "../find-call.js";
import { notEmpty, type ParamFlags, readParams, repeated, suggestTypedParams } from "../flags.js";
import { print, printJson } from "../output.js";
import { receiptJson } from "../rest-json.js";

interface Flags extends ClientFlags, Pick<ParamFlags, "param"> {
  content?: string;
  decline?: boolean;
}

export function addAnswerCommand(program: Command): void {
  addClientCommand(program, "answer", "accept or decline the question that a call of yours asks", [
    "reach answer ID 1.1 -p seat=12A && reach calls show ID --wait 1m",
    "reach answer ID 1.1 --decline",
  ])
    .argument("<id>", "a request id or a call id", notEmpty)
    .argument("<question>", "the question's id, which `reach calls show` prints", notEmpty)
    .option("--content <json>", "the answer as a JSON object, as @FILE, or as - for standard input")
    .option("-p, --param <pair>", "one field: NAME=TEXT, or NAME:=JSON for other types; repeatable", repeated)
    .addOption(new Option("--decline", "say no").conflicts(["content", "param"]))
    .action(async (id: string, questionId: string, flags: Flags) => {
      const content = await readParams({ params: flags.content, param: flags.param }, "--content");
      const reach = connect(flags);
      const callId = await findCall(reach, id);
      if (!callId) throw new RefusedError("not_found", `No call has the id ${id}`);
      const { applied, receipt } = await reach
        .answer({ callId }, { questionId, action: flags.decline ? "decline" : "accept", content })
        .catch((error) => suggestTypedParams(error, flags));
      if (flags.json) printJson({ ...receiptJson(receipt), applied });
      else if (applied) print(`Answered. Collect the result with: reach calls show ${callId} --wait 10m`);
      else throw new UserError(`The call is ${receipt.status}, and its question ${questionId} is not open.`);
      if (!applied) process.exitCode = EXIT.failed;
    });
}
