import type { HttpRequest } from "../../api/http.js";
import { toPageToken, toPosition } from "../../api/page-tokens.js";
import { invalidField } from "../../api/rest/bodies.js";
import { type Outbox, STATES, type State } from "../outbox/outbox.js";
import { receiptOf } from "../outbox/receipt.js";

const UNSETTLED: State[] = ["waiting", "refused", "unknown"];

/** A page of the outbox, oldest first: by default, what has not reached Reach and was meant to. */
export async function listOutbox(outbox: Outbox, request: HttpRequest): Promise<string> {
  const query = Object.fromEntries(new URL(request.url ?? "", "http://link").searchParams);
  const { state, page_size = "100", page_token = "", ...others } = query;
  for (const key in others)
    throw invalidField(key, "is not a known key; the keys here are state, page_size, page_token");
  const states = state === undefined ? UNSETTLED : STATES.filter((one) => one === state);
  if (states.length === 0) throw invalidField("state", `must be one of ${STATES.join(", ")}`);
  if (!/^([1-9]\d{0,2}|1000)$/.test(page_size)) throw invalidField("page_size", "must be from 1 to 1000");
  const entries = outbox.list(states, Number(toPosition(states, page_token)), Number(page_size));
  return JSON.stringify({
    dispatches: (await outbox.markBeforeShowing(entries)).map(receiptOf),
    waiting: outbox.waiting().dispatches,
    next_page_token: entries.length === Number(page_size) ? toPageToken(states, String(entries.at(-1)?.seq)) : "",
  });
}
