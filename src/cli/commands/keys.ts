import { type Duration, durationMs } from "@bufbuild/protobuf/wkt";
import { Argument, type Command } from "commander";
import { type Key, ListKeysResponseSchema, RotateKeysResponseSchema } from "../../../gen/reach/v1/admin_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, addCommand, type ClientFlags, connect, ONCE } from "../connect.js";
import { duration, wholeNumber } from "../flags.js";
import { note, print, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";
import { type ServerFlags, sourcesOf, withServerFlags } from "./operations.js";

export function addKeysCommand(program: Command): void {
  const group = program.command("keys").description("list or rotate the network's keys, as the operator");

  addClientCommand(group, "list", "list the keys, without their secrets", ["reach keys"], true).action(
    async (flags: ClientFlags) => {
      const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.listKeys({}, call));
      if (flags.json) return printJson(messageJson(ListKeysResponseSchema, answer));
      printKeys(answer.keys);
      note(
        answer.secretKeyId
          ? `They are sealed with the secret key ${answer.secretKeyId}.`
          : "They are not sealed. Set REACH_SECRET_KEY on every replica.",
      );
    },
  );

  addClientCommand(group, "rotate", "replace keys on every replica, while calls go on", [
    "reach keys rotate",
    "reach keys rotate callback --overlap 30d",
    "reach keys rotate signing callback hashing webhook --overlap 0s",
  ])
    .addArgument(
      new Argument("[purpose...]", "which keys; all but webhook when none is named").choices([
        "signing",
        "callback",
        "hashing",
        "webhook",
      ]),
    )
    .option(
      "--overlap <duration>",
      "how long the old keys go on working; 0s after a leak, which also disowns their signed receipts (default: 1h for signing, 7d for callback, 1d for webhook)",
      duration,
    )
    .option(
      "--withdraw <version>",
      "a retired signing key that has leaked, whose signed receipts must no longer verify; repeatable",
      (text: string, versions: number[] = []) => [...versions, wholeNumber(text)],
    )
    .action(async (purposes: string[], flags: ClientFlags & { overlap?: Duration; withdraw?: number[] }) => {
      const request = { purposes, overlap: flags.overlap, withdraw: flags.withdraw };
      const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.rotateKeys(request, call), ONCE);
      if (flags.json) return printJson(messageJson(RotateKeysResponseSchema, answer));
      printKeys(answer.keys);
      if (flags.overlap && durationMs(flags.overlap) === 0 && answer.keys.some(({ state }) => state === "retired"))
        note(
          "The retired keys still verify signed receipts. If an old backup has leaked, name its keys in --withdraw.",
        );
      if (purposes.includes("webhook")) note("Every agent has a new webhook secret: `reach webhooks secret` gives it.");
    });

  withServerFlags(
    addCommand(
      group,
      "discard",
      "when the secret key is lost: delete the keys and peers that it sealed, from stores that no server runs on",
      ["reach keys discard --data /var/lib/reach", "reach keys discard --config cluster.yaml --yes"],
    ),
  )
    .option("--yes", "delete them; without it they are only listed")
    .action(async (flags: ServerFlags & { yes?: boolean }, command: Command) => {
      if (!flags.data && !flags.config && !process.env.REACH_ETCD_URLS)
        command.error("error: name the stores with --data or --config");
      const [{ loadConfig }, { discardLostSecrets }] = await Promise.all([
        import("../../config.js"),
        import("../../operations/lost-secrets.js"),
      ]);
      const lost = await discardLostSecrets(await loadConfig(sourcesOf(flags)), flags.yes ?? false);
      if (lost.length === 0) return print("Every secret can be opened, so there is nothing to discard.");
      print(`${flags.yes ? "Discarded" : "With --yes, this discards"} ${lost.join(", ")}.`);
      note("The next start makes new keys. Webhook secrets change with them, and each peer must be added again.");
    });
}

function printKeys(keys: Key[]): void {
  const rows = keys.map(({ purpose, version, state, startsAt, endsAt, kid }) => [
    purpose,
    version,
    state,
    timeText(startsAt),
    timeText(endsAt),
    kid,
  ]);
  printTable(["PURPOSE", "VERSION", "STATE", "FROM", "UNTIL", "KID"], rows, "No keys.");
}
