import { type Duration, timestampMs } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import { type Grants, ListTokensResponseSchema, type Token, TokenSchema } from "../../../gen/reach/v1/admin_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect, ONCE } from "../connect.js";
import { duration, notEmpty, repeated } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { noteWarnings } from "../remarks.js";
import { printTable, timeText } from "../table.js";

interface CreateFlags extends ClientFlags {
  agent: string;
  role?: string[];
  scope?: string[];
  provide?: string[];
  host?: string[];
  approve?: string[];
  expiresIn?: Duration;
}

export function addTokenCommand(program: Command): void {
  const group = program.command("token").description("create, list, revoke or rotate tokens");

  addClientCommand(group, "create", "make a token, and print it alone on standard output; patterns take *", [
    "export REACH_TOKEN=$(reach token create --agent shop-assistant --scope 'order.*')",
    "reach token create --agent acme-admin --tenant acme --role admin --host 'tools.acme.internal:443'",
  ])
    .requiredOption("--agent <agent>", "the agent that the token identifies", notEmpty)
    .option("--role <role>", "a role; admin runs the tenant; repeatable", repeated)
    .option("--scope <pattern>", "what it may call; repeatable", repeated)
    .option("--provide <pattern>", "capability names that it may declare; repeatable", repeated)
    .option("--host <pattern>", "a HOST:PORT that it may have Reach contact; repeatable", repeated)
    .option("--approve <pattern>", "capabilities for which it may approve others' calls; repeatable", repeated)
    .option("--expires-in <duration>", "such as 90d (default: never)", duration)
    .action(async (flags: CreateFlags) => {
      const { agent, tenant, expiresIn, role: roles, scope: scopes, provide, host: hosts, approve } = flags;
      const request = { agent, tenant, expiresIn, grants: { roles, scopes, provide, hosts, approve } };
      const created = await connect(flags).connection.send((rpc, call) => rpc.admin.createToken(request, call), ONCE);
      printSecret(created, flags);
      noteWarnings(created.warnings);
    });

  addClientCommand(group, "list", "list tokens, without their secrets", ["reach token list --agent shop-assistant"])
    .option("--agent <agent>", "only this agent's")
    .action(async (flags: ClientFlags & { agent?: string }) => {
      const answer = await connect(flags).connection.send((rpc, call) =>
        rpc.admin.listTokens({ agent: flags.agent }, call),
      );
      if (flags.json) return printJson(messageJson(ListTokensResponseSchema, answer));
      const rows = answer.tokens.map((each) => [
        each.id,
        each.agent,
        stateOf(each),
        timeText(each.createdAt),
        grantsText(each.grants),
      ]);
      printTable(["ID", "AGENT", "STATE", "CREATED", "GRANTS"], rows, "No tokens.");
    });

  addClientCommand(group, "revoke", "revoke every token of an agent, or one; their queued calls fail", [
    "reach token revoke --agent shop-assistant",
  ])
    .option("--agent <agent>", "every token of this agent", notEmpty)
    .addOption(new Option("--id <id>", "this one token").argParser(notEmpty).conflicts("agent"))
    .action(async (flags: ClientFlags & { agent?: string; id?: string }, command: Command) => {
      const value = flags.id ?? flags.agent ?? command.error("error: give --agent or --id");
      const tokens = { case: flags.id ? ("id" as const) : ("agent" as const), value };
      const { ids } = await connect(flags).connection.send((rpc, call) => rpc.admin.revokeTokens({ tokens }, call));
      if (flags.json) return printJson({ ids });
      if (ids.length > 0) print(`Revoked ${plural(ids.length, "token")}: ${ids.join(", ")}`);
      else if (flags.id) print(`The token ${flags.id} was already revoked.`);
      else {
        print(`Signed out ${flags.agent}: any OIDC token issued to it until now is refused.`);
        note(`${flags.agent} has no live token from Reach. If you meant one, see: reach token list`);
      }
    });

  addClientCommand(group, "rotate", "make a token with the rights of another, which then expires", [
    "reach token rotate --id ID --overlap 1d",
  ])
    .requiredOption("--id <id>", "the token to replace", notEmpty)
    .option("--overlap <duration>", "how long the old one goes on working (default: 1h)", duration)
    .action(async (flags: ClientFlags & { id: string; overlap?: Duration }) => {
      const request = { id: flags.id, overlap: flags.overlap };
      printSecret(
        await connect(flags).connection.send((rpc, call) => rpc.admin.rotateToken(request, call), ONCE),
        flags,
      );
    });
}

function printSecret({ secret, token }: { secret: string; token?: Token }, flags: ClientFlags): void {
  if (flags.json) {
    printJson({ secret, token: token && messageJson(TokenSchema, token) });
    return;
  }
  print(secret);
  note(`Token ${token?.id} for ${token?.agent} in the tenant ${token?.tenant}. It is shown only this once.`);
}

function stateOf({ revoked, replacedBy, expiresAt }: Token): string {
  if (revoked) return "revoked";
  if (!expiresAt) return "valid";
  return timestampMs(expiresAt) < Date.now() ? "expired" : `${replacedBy && "rotated, "}until ${timeText(expiresAt)}`;
}

export function grantsText(grants: Grants | undefined): string {
  const kinds = ["roles", "scopes", "provide", "hosts", "approve"] as const;
  return kinds.flatMap((kind) => (grants?.[kind].length ? `${kind}: ${grants[kind].join(", ")}` : [])).join("; ");
}
