import { type Loop, startLoop } from "../../base/loop.js";
import { backoffMs, pause } from "../../base/time.js";
import type { Directory } from "../../stores/directory.js";
import type { ChannelClaim, NoticeTry } from "../../stores/ledger/ledger.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Logger } from "../../telemetry/log.js";
import type { Authenticator } from "../authenticator.js";
import { type Channel, followChannels, wants } from "./channels.js";
import { type ComposeNoticeParts, composeNotice } from "./compose-notice.js";
import { LEAST_GAP_MS, paceAfterMessage } from "./pace.js";
import { FORMATS, type PostNoticeParts, postNotice } from "./post-notice.js";

const IDLE_MS = 2000;
/** A flood of requests wakes the loop without end, so it pauses this long before each look. */
const GATHER_MS = 100;
const MAX_BACKOFF_MS = 5 * 60_000;
const MAX_RETRY_AFTER_MS = 3_600_000;

export type NoticeSenderParts = ComposeNoticeParts &
  PostNoticeParts & {
    directory: Directory;
    authenticator: Authenticator;
    log: Logger;
  };

/** Tells each channel of the pending requests that it has not been told of. One replica at a time writes to a channel. */
export function startNoticeSender(parts: NoticeSenderParts): Loop {
  const { ledger, metrics, log, webhookSettings } = parts;
  const sending = new Map<string, Promise<void>>();
  let wake = (): void => {};
  const allChannels = followChannels(parts.directory, () => wake());

  async function send(
    channel: Channel,
    capabilities: string[],
    claimed: ChannelClaim,
    stopped: AbortSignal,
  ): Promise<NoticeTry> {
    const { tenant, id, name } = channel;
    const { covers, floodGapMs } = FORMATS[channel.kind];
    const { claim, failures, restedAt } = claimed;
    const tried = { tenant, id, claim, told: [], delayMs: 0, restedAt };
    // They are read only now, so that a request which was decided, or sent by another replica, is left out.
    const untold = await ledger.listUntoldRequests({ tenant, id, capabilities, limit: covers });
    if (untold.length === 0) return tried;
    const notice = await composeNotice(parts, channel, untold);
    const { error, retryAfterMs = 0 } = await postNotice(parts, channel, notice, stopped);
    if (error === undefined)
      return { ...tried, told: untold.map((one) => one.id), ...paceAfterMessage(restedAt, ledger.now(), floodGapMs) };
    // A message that shutdown cut off says nothing about the channel.
    if (stopped.aborted) return tried;
    if (failures === 0)
      log.warn({ tenant, channel: name, error }, "an approval notice failed, and will be tried again");
    const backoff = backoffMs(failures + 1, webhookSettings.first_retry_ms, MAX_BACKOFF_MS);
    return { ...tried, error, delayMs: Math.max(LEAST_GAP_MS, backoff, Math.min(retryAfterMs, MAX_RETRY_AFTER_MS)) };
  }

  async function claimAndSend(channel: Channel, capabilities: string[], stopped: AbortSignal): Promise<void> {
    const { tenant, id } = channel;
    const claimed = await ledger.claimChannel({ tenant, id, holdMs: webhookSettings.timeout_ms + 5000 });
    if (!claimed) return;
    // If the Ledger cannot record it, the claim runs out and the message is sent again.
    await ledger.recordNoticeTry(await send(channel, capabilities, claimed, stopped));
    wake();
  }

  /** Starts the messages that are due, and gives the time until the next one is. */
  async function startDue(stopped: AbortSignal): Promise<number> {
    const states = new Map((await ledger.listChannelStates({})).map((state) => [state.id, state]));
    metrics.failingChannels.set(allChannels().filter(({ id }) => states.get(id)?.failures).length);
    for (const channel of allChannels()) if (!states.has(channel.id)) await ledger.addChannelState(channel);
    const untold = await ledger.listUntoldCapabilities();
    const capabilitiesOf = (channel: Channel): string[] =>
      untold.flatMap(({ id, capability }) => (id === channel.id && wants(channel, capability) ? capability : []));
    const waiting = (): Channel[] => allChannels().filter((one) => !sending.has(one.id) && capabilitiesOf(one).length);
    // Another replica may have removed a channel or added a mask a moment ago.
    if (waiting().length > 0) await parts.directory.catchUp().catch(() => parts.authenticator.requireFresh());
    let soonestMs = IDLE_MS;
    for (const channel of waiting()) {
      const { id, tenant, name } = channel;
      const dueInMs = (states.get(id)?.dueAt ?? 0) - ledger.now();
      if (dueInMs > 0) {
        soonestMs = Math.min(soonestMs, dueInMs);
        continue;
      }
      const sent = claimAndSend(channel, capabilitiesOf(channel), stopped)
        .catch((err) => log.warn({ err, tenant, channel: name }, "an approval notice was not sent or not recorded"))
        .finally(() => sending.delete(id));
      sending.set(id, sent);
    }
    return soonestMs;
  }

  const loop = startLoop("sending approval notices", IDLE_MS, log, async (stopped) => {
    if (!(await pause(GATHER_MS, stopped))) return undefined;
    const { count, oldestMs } = await ledger.summarizePendingApprovals();
    metrics.pendingApprovals.set(count);
    metrics.approvalAge.set(oldestMs / 1000);
    if (allChannels().length > 0) return startDue(stopped);
    metrics.failingChannels.set(0);
    return undefined;
  });
  wake = loop.wake;
  ledger.signals.on(SIGNAL.approvalRequested, wake);
  return {
    wake,
    async stop() {
      await loop.stop();
      await Promise.all(sending.values());
    },
  };
}
