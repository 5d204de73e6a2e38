import { createHash } from "node:crypto";
import type { NoticeStore, UntoldRequest } from "../../stores/ledger/ledger.js";
import { createMasker, type MaskablePayload, type Masker } from "../masks/masker.js";
import type { Channel } from "./channels.js";
import { consoleLink, type Notice, type NoticeRequest } from "./notice.js";
import { FORMATS } from "./post-notice.js";

/** A larger payload is left out. Cutting it before it is masked could leave half of a value that must be hidden. */
const MAX_PAYLOAD_BYTES = 16 * 1024;

export interface ComposeNoticeParts {
  ledger: NoticeStore;
  publicUrl: () => string;
  /** A stored payload as the tenant's masks show it to a reader with no roles. */
  maskPayload(tenant: string, request: { capability: string; payload: string }): MaskablePayload;
}

let keyMasker: Masker | undefined;

/** A notice leaves Reach for a place that many people read, so keys and tokens are hidden even if no mask asks for it. */
function hideKeys(payload: MaskablePayload): MaskablePayload {
  keyMasker ??= createMasker([{ detect: ["secret_key"], fields: [], patterns: {} }]);
  return keyMasker.payload(payload);
}

export async function composeNotice(
  parts: ComposeNoticeParts,
  channel: Channel,
  untold: UntoldRequest[],
): Promise<Notice> {
  const { tenant, kind, omitParams } = channel;
  const ids = untold.map(({ id }) => id);
  const shown = omitParams ? [] : ids.slice(0, FORMATS[kind].shows);
  const payloads = await parts.ledger.readApprovalPayloads({ ids: shown, maxBytes: MAX_PAYLOAD_BYTES });
  const requests = untold.map((request): NoticeRequest => {
    const stored = payloads.find(({ id }) => id === request.id)?.payload;
    const payload =
      stored === undefined ? undefined : hideKeys(parts.maskPayload(tenant, { ...request, payload: stored }));
    return { ...request, url: consoleLink(parts.publicUrl(), tenant, request.id), payload };
  });
  // A receiver drops a message whose id it has seen, so a retry has the same id only if it covers the same requests.
  const digest = createHash("sha256")
    .update([channel.id, ...ids].join())
    .digest("hex");
  return { id: `msg_${digest.slice(0, 32)}`, requests, listUrl: consoleLink(parts.publicUrl(), tenant) };
}
