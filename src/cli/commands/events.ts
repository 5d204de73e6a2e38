import { type Command, Option } from "commander";
import { ListSubscriptionsResponseSchema } from "../../../gen/reach/v1/event_pb.js";
import { messageJson, textJson } from "../../base/message-json.js";
import { encodeValue } from "../../sdk/values.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty, readJson, wholeNumber } from "../flags.js";
import { note, print, printInTurn, printJson } from "../output.js";
import { snakeKeys } from "../rest-json.js";
import { formatTable, printTable, timeText } from "../table.js";

interface PublishFlags extends ClientFlags {
  eventId?: string;
  subject?: string;
}

interface SubscribeFlags extends ClientFlags {
  cursor?: string;
  count?: number;
  callbackUrl?: string;
}

export function addEventCommands(program: Command): void {
  addClientCommand(program, "publish", "publish an event under a capability that you provide", [
    `reach publish parcel.track delivered '{"waybill_id": "WB20260001"}'`,
  ])
    .argument("<capability>", "the capability's name")
    .argument("<type>", "the kind of event")
    .argument("[data]", "JSON, @FILE, or - for standard input", "null")
    .option("--event-id <id>", "publishing the same id again stores nothing", notEmpty)
    .option("--subject <id>", "the person or customer whom the event is about, for reach erase", notEmpty)
    .action(async (capability: string, type: string, json: string, flags: PublishFlags) => {
      const data = await readJson("The data", json);
      const published = await connect(flags).publish({
        capability,
        type,
        data,
        eventId: flags.eventId,
        subject: flags.subject,
      });
      if (flags.json) printJson(snakeKeys(published));
      else print(`Published ${published.eventId} at cursor ${published.cursor}.`);
    });

  addClientCommand(program, "subscribe", "print a capability's events, one a line, or have them sent as webhooks", [
    "reach subscribe parcel.track --cursor 0 --json",
    "reach subscribe parcel.track --callback-url https://hooks.example.com/parcels",
  ])
    .argument("<capability>", "the capability's name")
    .option(
      "--cursor <cursor>",
      "go on after this cursor; 0 is the oldest event kept (default: from now)",
      (text: string) => String(wholeNumber(text)),
    )
    .option("--count <n>", "end after this many events", wholeNumber)
    .addOption(new Option("--callback-url <url>", "send them there from now on").conflicts(["cursor", "count"]))
    .action((capability: string, flags: SubscribeFlags) =>
      flags.callbackUrl === undefined ? printEvents(capability, flags) : createSubscription(capability, flags),
    );

  const group = program.command("subscriptions").description("list or delete webhook subscriptions");
  addClientCommand(group, "list", "list webhook subscriptions", ["reach subscriptions list"], true).action(
    async (flags: ClientFlags) => {
      const answer = await connect(flags).connection.send((rpc, call) => rpc.event.listSubscriptions({}, call));
      if (flags.json) return printJson(messageJson(ListSubscriptionsResponseSchema, answer));
      const rows = answer.subscriptions.map((each) => [each.id, each.agent, each.capability, each.callbackUrl]);
      printTable(["ID", "AGENT", "CAPABILITY", "URL"], rows, "No subscriptions.");
    },
  );
  addClientCommand(group, "delete", "end one, and drop what it has not sent", ["reach subscriptions delete ID"])
    .argument("<id>", "the subscription's id")
    .action(async (id: string, flags: ClientFlags) => {
      await connect(flags).connection.send((rpc, call) => rpc.event.deleteSubscription({ id }, call));
      if (flags.json) printJson({ deleted: id });
      else print(`Deleted ${id}.`);
    });
}

async function printEvents(capability: string, flags: SubscribeFlags): Promise<void> {
  const onGap = (): void =>
    note(
      "warning: events after that cursor have aged out, or it is not from this server; going on from the oldest one kept",
    );
  let left = flags.count ?? Number.POSITIVE_INFINITY;
  if (left === 0) return;
  const feed = connect(flags).subscribe(capability, { cursor: flags.cursor, onGap });
  await feed.ready;
  note(`Subscribed to ${capability}.`);
  for await (const { dataJson, ...event } of feed) {
    const row = [event.cursor, timeText(event.publishedAt), event.type, dataJson];
    const json = snakeKeys({ ...event, data: textJson(dataJson) });
    await printInTurn(flags.json ? encodeValue(json) : formatTable([], [row], 0));
    if (--left === 0) break;
  }
}

async function createSubscription(capability: string, flags: SubscribeFlags): Promise<void> {
  const { subscription } = await connect(flags).connection.send((rpc, call) =>
    rpc.event.createSubscription({ capability, callbackUrl: flags.callbackUrl }, call),
  );
  if (flags.json) printJson({ id: subscription?.id });
  else print(`Subscribed. End it with: reach subscriptions delete ${subscription?.id}`);
}
