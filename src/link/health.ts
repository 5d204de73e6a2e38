import { onAbort } from "../adapters/signals.js";
import { messageOf } from "../base/errors.js";
import { pause } from "../base/time.js";
import type { HealthCheck } from "../declarations/types.js";
import type { Logger } from "../telemetry/log.js";
import { endProgram, startProgram } from "./adapters/processes.js";
import type { LocalHttp } from "./local-http.js";
import type { Offers } from "./offers.js";

const CHECK_TIMEOUT_MS = 5000;

/** Runs one health check, for all the offers that name it, until the signal aborts. */
export async function followHealth(
  { http, offers, baseDir, log }: { http: LocalHttp; offers: Offers; baseDir: string; log: Logger },
  check: HealthCheck,
  signal: AbortSignal,
): Promise<void> {
  const label = check.url?.replace(/\?.*/, "") ?? check.argv?.[0];
  const heard = offers.expect(`the health check ${label}`);
  let passed: boolean | undefined;
  onAbort(signal, () => offers.setHealth(check, false));
  do {
    const limit = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    const checking = check.url ? http.send(check.url, limit) : runCheck(check.argv ?? [], baseDir, limit, signal);
    const problem = await checking.catch(messageOf);
    if (!signal.aborted && passed !== (problem === undefined)) {
      passed = problem === undefined;
      if (passed) log.info(`The health check ${label} passes`);
      else log.warn(`The health check ${label} fails, so its offers get no calls for now. ${problem}`);
      offers.setHealth(check, passed);
    }
    heard();
  } while (await pause(check.intervalMs, signal));
}

async function runCheck(argv: string[], cwd: string, ...stops: AbortSignal[]): Promise<string | undefined> {
  const program = await startProgram({ argv, cwd });
  program.child.stdin.end();
  program.child.stdout.resume();
  const listening = stops.map((stop) => onAbort(stop, () => void endProgram(program)));
  await program.closed;
  for (const unlisten of listening) unlisten();
  const { exitCode, signalCode } = program.child;
  if (exitCode === 0) return undefined;
  if (stops.some((stop) => stop.aborted)) return "It did not end in time.";
  return `It exited with ${exitCode ?? signalCode}. ${program.stderr()}`.trim();
}
