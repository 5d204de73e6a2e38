import { type Logger, pino } from "pino";

export type { Logger };

/** JSON lines on standard error. Log ids and names only: never a token, a secret or a param's value. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // Drivers hang queries, rows and configuration on their errors, so only these fields are kept.
      serializers: { err: describeError },
    },
    process.stderr,
  );
}

function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return String(error);
  const { name, message, stack, cause } = error;
  return { name, message, stack, cause: cause === undefined ? undefined : describeError(cause) };
}
