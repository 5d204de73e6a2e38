import { type Command, Option } from "commander";
import {
  ListChannelsResponseSchema,
  SetChannelResponseSchema,
  TestChannelResponseSchema,
} from "../../../gen/reach/v1/channel_pb.js";
import { UserError } from "../../base/errors.js";
import { messageJson } from "../../base/message-json.js";
import { readSourceFiles } from "../../declarations/read.js";
import { addClientCommand, type ClientFlags, connect, ONCE } from "../connect.js";
import { EXIT } from "../failure.js";
import { notEmpty, repeated } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";

interface SetFlags extends ClientFlags {
  kind: string;
  urlFile?: string;
  secretFile?: string;
  capability?: string[];
  language?: string;
  omitParams?: boolean;
}

export function addChannelsCommand(program: Command): void {
  const group = program.command("channels").description("tell approvers of requests in Slack, in 飞书 or by a webhook");
  addClientCommand(group, "list", "list the channels, and say which fail", ["reach channels"], true).action(list);

  addClientCommand(group, "set", "add a channel or change one; a new webhook's signing secret is printed alone", [
    "reach channels set finance --kind slack --url-file slack.url --capability 'refund.*'",
    "reach channels set hr --kind feishu --url-file bot.url --secret-file bot.secret",
    "reach channels set tickets --kind webhook --url-file hook.url > hook.secret",
  ])
    .argument("<name>", "a name for the channel", notEmpty)
    .addOption(
      new Option("--kind <kind>", "what is at the URL").choices(["slack", "feishu", "webhook"]).makeOptionMandatory(),
    )
    .option("--url-file <file>", "holds the hook's URL, which is a secret; - for standard input (default: as before)")
    .option("--secret-file <file>", "holds the signing secret of a 飞书 bot, or your own whsec_ secret for a webhook")
    .option("-c, --capability <pattern>", "only requests for these; repeatable (default: all)", repeated)
    .addOption(
      new Option("--language <language>", "of a chat's messages (default: zh for feishu)").choices(["en", "zh"]),
    )
    .option("--omit-params", "leave the intent and the params out of messages")
    .action(set);

  addClientCommand(group, "test", "send a test message", ["reach channels test finance"])
    .argument("<name>", "the channel", notEmpty)
    .action(test);

  addClientCommand(group, "remove", "remove a channel", ["reach channels remove finance"])
    .argument("<name>", "the channel", notEmpty)
    .action(async (name: string, flags: ClientFlags) => {
      await connect(flags).connection.send((rpc, call) => rpc.channel.removeChannel({ name }, call));
      if (flags.json) printJson({ removed: name });
      else print(`Removed ${name}.`);
    });
}

async function list(flags: ClientFlags): Promise<void> {
  const answer = await connect(flags).connection.send((rpc, call) => rpc.channel.listChannels({}, call));
  if (flags.json) return printJson(messageJson(ListChannelsResponseSchema, answer));
  const rows = answer.channels.map(({ name, kind, host, capabilities, failures, lastSentAt }) => [
    name,
    kind,
    host,
    capabilities.join(", ") || "*",
    failures > 0 ? "failing" : lastSentAt ? "working" : "untried",
    timeText(lastSentAt),
  ]);
  printTable(["CHANNEL", "KIND", "HOST", "CAPABILITIES", "STATE", "LAST SENT"], rows, "No channels.");
  for (const { name, failures, lastError } of answer.channels)
    if (failures > 0) note(`${name} has failed ${plural(failures, "time")} in a row. ${lastError}`);
}

async function set(name: string, flags: SetFlags): Promise<void> {
  const { kind, language, omitParams, capability: capabilities } = flags;
  const [url, secret] = [
    await readLine("--url-file", flags.urlFile),
    await readLine("--secret-file", flags.secretFile),
  ];
  const request = { name, kind, url, secret, capabilities, language, omitParams };
  const answer = await connect(flags).connection.send((rpc, call) => rpc.channel.setChannel(request, call), ONCE);
  if (flags.json) return printJson(messageJson(SetChannelResponseSchema, answer));
  if (answer.secret) {
    print(answer.secret);
    note("Give this signing secret to the receiver. It is shown only this once.");
  }
  note(
    `Saved ${name}, for ${capabilities?.join(", ") ?? "every capability"}. Try it with: reach channels test ${name}`,
  );
  note(`Its messages link to ${answer.consoleUrl}. If approvers cannot open that, set the server's public_url.`);
  for (const warning of answer.warnings) note(`warning: ${warning}`);
}

async function test(name: string, flags: ClientFlags): Promise<void> {
  const { connection } = connect(flags);
  const answer = await connection.send((rpc, call) => rpc.channel.testChannel({ name }, call), {
    ...ONCE,
    timeoutMs: 0,
  });
  if (answer.error) process.exitCode = EXIT.failed;
  if (flags.json) printJson(messageJson(TestChannelResponseSchema, answer));
  else if (answer.error) note(`The test message to ${name} failed. ${answer.error}`);
  else print(`The test message reached ${name}.`);
}

/** The secrets come from files, so that they stay out of the shell's history and the list of processes. */
async function readLine(flag: string, path: string | undefined): Promise<string | undefined> {
  if (path === undefined) return undefined;
  // The usual message about a missing file would repeat the secret.
  if (/^(https?:\/\/|whsec_)/.test(path))
    throw new UserError(`${flag} takes the name of a file that holds the value, or - for standard input.`);
  const line = (await readSourceFiles([path]))[0]?.text.trim();
  if (!line || /\s/.test(line)) throw new UserError(`The file of ${flag} must hold the value alone, on one line.`);
  return line;
}
