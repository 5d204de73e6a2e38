import { z } from "zod";
import { type Loop, startLoop } from "../../base/loop.js";
import type { Logger } from "../../telemetry/log.js";
import type { LedgerUpkeep } from "./ledger.js";
import { DAY_MS } from "./totals.js";

const days = (fallback: number, meaning: string) =>
  z.number().positive().max(36_500).default(fallback).describe(meaning);

/** The `retention:` section of the server's configuration. */
export const retentionSettings = z.strictObject({
  receipts_days: days(7, "Receipts, refusals, events and webhooks. It is also how long a resend is recognised."),
  audit_days: days(90, "Audit rows."),
  totals_days: days(397, "Hourly and daily totals, and learned wordings since their last use."),
  payload_bytes: z
    .int()
    .positive()
    .default(20 * 1024 ** 3)
    .describe(
      "Past this many bytes of params and results, the oldest of the tenant with the most are erased early; ids and statuses stay.",
    ),
});

const MAX_PAUSE_MS = 5000;
const COUNT_EVERY_MS = 250;

/**
 * Counts the log as it grows, and deletes what is past retention. Both work in small batches, each in its turn among
 * the live writes, without a pause while more is due.
 */
export function startRetention(ledger: LedgerUpkeep, settings: z.infer<typeof retentionSettings>, log: Logger): Loop {
  const retention = {
    receiptsMs: Math.ceil(settings.receipts_days * DAY_MS),
    auditMs: Math.ceil(settings.audit_days * DAY_MS),
    totalsMs: Math.ceil(settings.totals_days * DAY_MS),
    payloadBytes: settings.payload_bytes,
  };
  const everyMs = Math.max(100, Math.min(MAX_PAUSE_MS, retention.receiptsMs / 4));
  const trimming = startLoop("retention", everyMs, log, async () =>
    (await ledger.trimLedger(retention)) ? 0 : undefined,
  );
  const counting = startLoop("counting calls", COUNT_EVERY_MS, log, () => ledger.countLog().then(() => undefined));
  return { wake: trimming.wake, stop: () => Promise.all([trimming.stop(), counting.stop()]).then(() => {}) };
}
