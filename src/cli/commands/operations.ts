import type { Command } from "commander";
import type { ConfigSources } from "../../config.js";
import { addCommand } from "../connect.js";
import { EXIT } from "../failure.js";
import { notEmpty } from "../flags.js";
import { note, print, printJson, printLines } from "../output.js";
import { createDownloadBar } from "../progress.js";
import { formatTable } from "../table.js";

export interface ServerFlags {
  config?: string;
  data?: string;
}

interface Flags extends ServerFlags {
  discardSecrets?: boolean;
  json?: boolean;
  final?: boolean;
  resumeQueue?: boolean;
  settle?: boolean;
}

export const sourcesOf = ({ config, data }: ServerFlags): ConfigSources => ({
  file: config,
  env: process.env,
  flags: { data },
});

export function withServerFlags(command: Command): Command {
  return command
    .option("--config <file>", "the server's configuration", notEmpty)
    .option("--data <dir>", "the server's data folder", notEmpty);
}

export function addOperationsCommands(program: Command): void {
  withServerFlags(
    addCommand(program, "doctor", "check the configuration, stores, model and clock, and say what to fix", [
      "reach doctor --config reach.yaml",
    ]),
  )
    .option("--json", "print JSON, for scripts")
    .action(async (flags: Flags) => {
      const { examine } = await import("../../operations/doctor.js");
      const bar = createDownloadBar();
      const findings = [];
      for await (const finding of examine(sourcesOf(flags), bar.onDownload)) findings.push(finding);
      bar.clear();
      if (flags.json) printJson({ findings });
      else
        printLines(
          formatTable(
            [],
            findings.map(({ verdict, check, message }) => [verdict, check, message]),
            0,
          ),
        );
      if (findings.some(({ verdict }) => verdict === "problem")) process.exitCode = EXIT.failed;
    });

  withServerFlags(
    addCommand(program, "backup", "copy the embedded stores to one file, also while the server runs", [
      "reach backup reach-monday.backup",
      "reach backup --final last.backup",
    ]),
  )
    .argument("<file>", "a new file; it holds secrets")
    .option("--final", "for a move: the backup takes the queue of a stopped server, which does not start again")
    .action(async (file: string, flags: Flags, command: Command) => {
      const [{ loadConfig, dataDirOf }, { backUp }] = await Promise.all([
        import("../../config.js"),
        import("../../operations/backup.js"),
      ]);
      const config = await loadConfig(sourcesOf(flags));
      if (config.postgres)
        command.error("error: a cluster is backed up with pg_dump and etcdctl; see docs/operations.md");
      const { sealedWith } = await backUp(dataDirOf(config), file, flags.final ?? false);
      print(`Backed up ${dataDirOf(config)} to ${file}.`);
      const place = config.secret_key_file ?? (config.secret_key ? "REACH_SECRET_KEY" : "secret.key in that folder");
      if (sealedWith)
        note(
          `A restore needs the secret key ${sealedWith} (${place}). The backup does not hold it: keep a copy apart.`,
        );
    });

  withServerFlags(
    addCommand(program, "restore", "restore a backup into an empty data folder, or into an empty cluster", [
      "reach restore reach-monday.backup --data /var/lib/reach",
      "reach restore last.backup --config cluster.yaml --resume-queue",
    ]),
  )
    .argument("[file]", "a file from `reach backup`")
    .option(
      "--resume-queue",
      "deliver its queued calls; refused unless the server has been stopped since before the backup",
    )
    .option(
      "--settle",
      "with no file: end the queued calls of stores that were restored by other means, or handed over",
    )
    .option("--discard-secrets", "when the secret key is lost: leave out all that it sealed")
    .action(async (file: string | undefined, flags: Flags, command: Command) => {
      if (!file === !flags.settle) command.error("error: give a backup file, or --settle");
      if (flags.settle && flags.resumeQueue) command.error("error: --settle ends the queue; give only one of the two");
      if (flags.settle && flags.discardSecrets) command.error("error: with no backup file, use `reach keys discard`");
      if (flags.settle && !flags.data && !flags.config && !process.env.REACH_POSTGRES_URL)
        command.error("error: name the stores to settle with --data or --config");
      const [{ loadConfig, dataDirOf }, operations] = await Promise.all([
        import("../../config.js"),
        import("../../operations/backup.js"),
      ]);
      const config = await loadConfig(sourcesOf(flags));
      await (file ? operations.restore(file, config, flags) : operations.settleStores(config));
      const queue = flags.resumeQueue
        ? ""
        : " Calls that were queued have ended as unknown: reach calls --status unknown";
      print(`Restored ${config.postgres ? "the cluster's stores" : dataDirOf(config)}.${queue}`);
    });
}
