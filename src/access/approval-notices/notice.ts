import type { JsonObject } from "../../base/json.js";
import type { UntoldRequest } from "../../stores/ledger/ledger.js";
import type { Channel } from "./channels.js";

export interface NoticeRequest extends UntoldRequest {
  /** The request's page in the console. */
  url: string;
  /** Already masked. Absent when the channel omits it, when it is large, or when the message only counts this request. */
  payload?: { intent?: string; params?: JsonObject };
}

/** What one message says. A notice with no requests is a test. */
export interface Notice {
  id: string;
  requests: NoticeRequest[];
  /** The console's list of pending requests. */
  listUrl: string;
}

/** How one kind of channel is written to. */
export interface NoticeFormat {
  /** How many requests one message can cover, and for how many of those it shows the payload. */
  covers: number;
  shows: number;
  /** The time between messages while requests keep coming. */
  floodGapMs: number;
  write(notice: Notice, channel: Channel): { headers: Record<string, string>; body: string };
  /** Says what is wrong with an answer that has a status of 2xx, or adds the receiver's reason to any other status. */
  problemIn(body: string): string | undefined;
}

export function consoleLink(publicUrl: string, tenant: string, id?: string): string {
  return `${publicUrl}/?${new URLSearchParams({ tenant })}#/access/approvals${id ? `?id=${id}` : ""}`;
}
