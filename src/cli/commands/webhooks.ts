import type { Duration } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import { RotateWebhookSecretResponseSchema, WebhookSchema } from "../../../gen/reach/v1/callback_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, collect, connect, ONCE, pages } from "../connect.js";
import { duration, wholeNumber } from "../flags.js";
import { note, print, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";

export function addWebhooksCommand(program: Command): void {
  const group = program
    .command("webhooks")
    .description("list or replay webhooks, or get or rotate their signing secret");

  addClientCommand(group, "list", "list webhooks, newest first", ["reach webhooks list --status failed"], true)
    .addOption(new Option("--status <status>", "only these").choices(["pending", "delivered", "failed"]))
    .option("--limit <n>", "the most to list", wholeNumber, 50)
    .action(async (flags: ClientFlags & { status?: string; limit: number }) => {
      const { connection } = connect(flags);
      const webhooks = await collect(
        pages(flags.limit, async (page) => {
          const request = { status: flags.status, ...page };
          const answer = await connection.send((rpc, call) => rpc.callback.listWebhooks(request, call));
          return [answer.webhooks, answer.nextPageToken];
        }),
      );
      if (flags.json) return printJson({ webhooks: webhooks.map((each) => messageJson(WebhookSchema, each)) });
      const rows = webhooks.map(({ createdAt, id, status, attempts, url, lastError }) => [
        timeText(createdAt),
        id,
        status,
        attempts,
        url,
        lastError,
      ]);
      printTable(["TIME", "ID", "STATUS", "TRIES", "URL", "LAST ERROR"], rows, "No webhooks.");
    });

  addClientCommand(group, "replay", "send webhooks again, with another day of retries", ["reach webhooks replay ID"])
    .argument("<id...>", "the webhooks' ids")
    .action(async (ids: string[], flags: ClientFlags) => {
      const { connection } = connect(flags);
      for (const id of ids) {
        await connection.send((rpc, call) => rpc.callback.replayWebhook({ id }, call), ONCE);
        if (!flags.json) print(`Replaying ${id}.`);
      }
      if (flags.json) printJson({ replayed: ids });
    });

  addClientCommand(group, "secret", "print the secret with which your webhooks are signed, or replace it", [
    "WEBHOOK_SECRET=$(reach webhooks secret)",
    "WEBHOOK_SECRET=$(reach webhooks secret --rotate --overlap 2h)",
  ])
    .option("--rotate", "make a new secret, and print that")
    .option(
      "--overlap <duration>",
      "with --rotate: how long the old one signs too; 0s for none (default: 1d)",
      duration,
    )
    .action(async (flags: ClientFlags & { rotate?: boolean; overlap?: Duration }, command: Command) => {
      const { rotate, overlap } = flags;
      if (overlap && !rotate) command.error("error: --overlap goes with --rotate");
      const { connection } = connect(flags);
      if (!rotate) {
        const { secret } = await connection.send((rpc, call) => rpc.callback.getWebhookSecret({}, call));
        return flags.json ? printJson({ secret }) : print(secret);
      }
      const answer = await connection.send((rpc, call) => rpc.callback.rotateWebhookSecret({ overlap }, call), ONCE);
      if (flags.json) return printJson(messageJson(RotateWebhookSecretResponseSchema, answer));
      print(answer.secret);
      note(
        answer.previousEndsAt
          ? `Webhooks are also signed with the old secret until ${timeText(answer.previousEndsAt)}.`
          : "Webhooks are no longer signed with the old secret.",
      );
    });
}
