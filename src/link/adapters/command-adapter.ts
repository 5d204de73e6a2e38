import { isUtf8 } from "node:buffer";
import { resolve } from "node:path";
import type { Adapter, Delivery, DeliveryControl, Outcome } from "../../adapters/adapter.js";
import { jsonResult } from "../../adapters/http/reply.js";
import { invalidResult, neverLeft, providerError, succeeded, timedOut, tooLarge } from "../../adapters/outcomes.js";
import { onAbort } from "../../adapters/signals.js";
import { stringifyJson } from "../../base/json.js";
import type { CommandEndpoint } from "../../declarations/types.js";
import { fillArguments } from "./command-arguments.js";
import { endProgram, expandEnv, type Program, startProgram } from "./processes.js";

/** How long a cancelled program has to tidy up. */
const GRACE_MS = 2000;
/** EX_TEMPFAIL of sysexits.h. */
const TRY_AGAIN = 75;

export function createCommandAdapter(baseDir: string): Adapter<CommandEndpoint> {
  const running = new Set<Program>();
  return {
    async deliver(endpoint, delivery, control) {
      let program: Program;
      try {
        control.deadline.throwIfAborted();
        control.cancel.throwIfAborted();
        program = await startProgram({
          argv: fillArguments(endpoint.argv, delivery.params),
          cwd: resolve(baseDir, endpoint.cwd ?? "."),
          env: { ...expandEnv(endpoint.env), ...callVariables(delivery) },
        });
      } catch (error) {
        return neverLeft(error, control);
      }
      running.add(program);
      return run(program, endpoint, delivery, control).finally(() => running.delete(program));
    },
    async close() {
      await Promise.all([...running].map(endProgram));
    },
  };
}

function callVariables(delivery: Delivery): Record<string, string> {
  const { callId, attempt, requestId, caller, tenant, roles, traceparent, tracestate } = delivery;
  return {
    REACH_CALL_ID: callId,
    REACH_ATTEMPT: String(attempt),
    REACH_REQUEST_ID: requestId,
    REACH_CALLER: caller,
    REACH_TENANT: tenant,
    REACH_ROLES: roles.join(","),
    ...(traceparent && { TRACEPARENT: traceparent }),
    ...(tracestate && { TRACESTATE: tracestate }),
  };
}

async function run(
  program: Program,
  endpoint: CommandEndpoint,
  { params, maxResultBytes }: Delivery,
  control: DeliveryControl,
): Promise<Outcome> {
  const { child } = program;
  let stopped: Outcome | undefined;
  let grace: NodeJS.Timeout | undefined;
  const end = (outcome: Outcome): void => {
    stopped ??= outcome;
    void endProgram(program);
  };
  const chunks: Buffer[] = [];
  let bytes = 0;
  child.stdout.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes > maxResultBytes) end(tooLarge(maxResultBytes));
    else chunks.push(chunk);
  });
  child.stdin.end(`${stringifyJson(params)}\n`);
  const listeners = [
    onAbort(control.deadline, () => end(timedOut(true))),
    onAbort(control.cancel, () => {
      if (child.exitCode !== null) return;
      stopped ??= { kind: "cancelled" };
      program.kill("SIGTERM");
      grace = setTimeout(endProgram, GRACE_MS, program);
    }),
  ];
  await program.closed;
  clearTimeout(grace);
  for (const unlisten of listeners) unlisten();
  return stopped ?? outcomeOf(program, endpoint, Buffer.concat(chunks), maxResultBytes);
}

function outcomeOf({ child, stderr }: Program, endpoint: CommandEndpoint, output: Buffer, maxBytes: number): Outcome {
  const name = endpoint.argv[0];
  if (child.signalCode)
    return { kind: "unknown", reason: "killed", message: `${name} was ended by ${child.signalCode}.` };
  if (child.exitCode !== 0) {
    const said = stderr() || output.toString().trim();
    const failed = providerError(`${name} exited with ${child.exitCode}${said ? `: ${said}` : "."}`);
    return child.exitCode === TRY_AGAIN ? { ...failed, transient: true } : failed;
  }
  if (endpoint.output === "json") {
    return output.length > 0 ? jsonResult(output) : invalidResult(`${name} printed nothing, where JSON was expected.`);
  }
  if (!isUtf8(output)) return invalidResult(`What ${name} printed is not valid UTF-8.`);
  return succeeded(JSON.stringify(output.toString()), maxBytes);
}
