import type { Poster } from "../../adapters/poster.js";
import { messageOf } from "../../base/errors.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { Channel } from "./channels.js";
import { feishuFormat } from "./feishu.js";
import type { Notice, NoticeFormat } from "./notice.js";
import { slackFormat } from "./slack.js";
import { webhookFormat } from "./webhook.js";

export const FORMATS: Record<Channel["kind"], NoticeFormat> = {
  webhook: webhookFormat,
  slack: slackFormat,
  feishu: feishuFormat,
};

export interface PostNoticeParts {
  poster: Poster;
  metrics: Metrics;
  webhookSettings: { timeout_ms: number; first_retry_ms: number };
}

/** Tries once. `error` is absent if the message arrived, and names no part of the URL but its host. */
export async function postNotice(
  { poster, metrics, webhookSettings }: PostNoticeParts,
  channel: Channel,
  notice: Notice,
  signal: AbortSignal,
): Promise<{ error?: string; retryAfterMs?: number }> {
  const { url, hosts, kind } = channel;
  const format = FORMATS[kind];
  const outcome = await poster
    .post({ url, hosts, ...format.write(notice, channel), timeoutMs: webhookSettings.timeout_ms, signal })
    .then(
      ({ status, body = "", retryAfterMs }) => {
        const problem = format.problemIn(body);
        if (status >= 200 && status < 300 && !problem) return { error: undefined };
        return { error: `The receiver answered ${status}.${problem ? ` ${problem}` : ""}`, retryAfterMs };
      },
      (error) => ({ error: messageOf(error) }),
    );
  metrics.notices[outcome.error === undefined ? "delivered" : "failed"].inc();
  return outcome;
}
