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

/** Gives each message of a chain of causes once, and only the stack of the error that began it. */
export function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return String(error);
  const { name, message, stack, cause } = error;
  if (!(cause instanceof Error)) return { name, message, stack, cause: cause === undefined ? cause : String(cause) };
  return cause.message === message ? describeError(cause) : { name, message, cause: describeError(cause) };
}
