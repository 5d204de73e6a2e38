import { randomBytes } from "node:crypto";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Principal } from "../principal.js";
import { type ChannelParts, getChannel } from "./channels.js";
import { consoleLink } from "./notice.js";
import { type PostNoticeParts, postNotice } from "./post-notice.js";

export type TestChannelParts = ChannelParts & PostNoticeParts & { publicUrl: () => string; halted: AbortSignal };

/** Sends a test message, and says why it failed, if it did. */
export async function testChannel(
  parts: TestChannelParts,
  principal: Principal,
  name: string,
): Promise<string | undefined> {
  const channel = await getChannel(parts, principal, name);
  const { tenant, id } = channel;
  const listUrl = consoleLink(parts.publicUrl(), tenant);
  const notice = { id: `msg_${randomBytes(16).toString("hex")}`, requests: [], listUrl };
  const { error } = await postNotice(parts, channel, notice, parts.halted);
  await parts.ledger.recordChannelTest({ tenant, id, error });
  parts.ledger.signal(SIGNAL.approvalRequested);
  await parts.audit(principal, { action: "channel.test", subject: name, basis: error ? "it failed" : "it arrived" });
  return error;
}
