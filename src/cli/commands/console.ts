import type { Command } from "commander";
import { addClientCommand, type ClientFlags, clientOptions, connect } from "../connect.js";
import { note, print, printJson } from "../output.js";

export function addConsoleCommand(program: Command): void {
  addClientCommand(program, "console", "open the web console, signed in with this command's token", [
    "reach console",
    "reach console 'calls?status=failed'",
    "reach console --no-open",
  ])
    .argument("[page]", "the page to open, or a console address that was shared with you")
    .option("--no-open", "only print the address")
    .action(openConsole);
}

export async function openConsole(page: string | undefined, flags: ClientFlags & { open: boolean }): Promise<void> {
  const { code } = await connect(flags).connection.send((rpc, call) => rpc.console.createSignInCode({}, call));
  // Of a shared address only the page and the tenant count: the code goes to no server but the one that made it.
  const shared = page?.includes("#") && URL.canParse(page) ? new URL(page) : undefined;
  const path = shared?.hash ?? page;
  const tenant = flags.tenant ?? shared?.searchParams.get("tenant");
  const url = new URL(clientOptions(flags).url.replace(/\/?$/, "/"));
  if (tenant) url.searchParams.set("tenant", tenant);
  // A fragment is never sent, so the code reaches no proxy's log.
  url.hash = new URLSearchParams({ code, ...(path && { page: path.replace(/^[#/]*/, "/") }) }).toString();

  if (flags.json) printJson({ url: url.href });
  else print(url.href);
  note("This address works once, within a minute.");
  if (!flags.open) return;
  const { default: open } = await import("open");
  await open(url.href).catch(() => note("No browser could be started. Open the address yourself."));
}
