import { type Client, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { HttpClient } from "../http/client.js";
import { createSdkFetch, type Watch } from "../http/sdk-fetch.js";
import { type NotSent, notSent, turnedAway } from "../outcomes.js";
import { boxPayloads, fromSdk, towardsSdk } from "../sdk-json.js";
import type { Secret } from "../secret.js";
import { until } from "../signals.js";
import { ELICIT } from "./elicitation.js";
import { MOST_REDIRECTS, redirectTarget } from "./redirects.js";
import { SseTransport } from "./sse-transport.js";
import { CONNECT_MS, createClient } from "./tool-call.js";

export interface SessionTarget {
  url: string;
  hosts: string[];
  headers: Record<string, string>;
  secret: Secret;
  maxBytes: number;
  transport?: "sse";
}

export interface CallWatch extends Watch {
  /** The call's stream has ended, and cannot be resumed. */
  ended(): void;
  /** Aborts when the call is given up. */
  signal: AbortSignal;
  /** The ids of the questions that the server has asked on the call's stream. */
  requestIds?: Set<unknown>;
}

/** The header by which a request is traced back to its call. */
export const CALL_HEADER = "idempotency-key";
const GOODBYE_MS = 1000;
const PROBE_MS = 5000;

/** One client of an MCP server over Streamable HTTP, in whichever revision the server speaks. */
export class Session {
  readonly client: Client;
  /** Gives an outcome only if the handshake failed. */
  readonly opened: Promise<NotSent | undefined>;
  readonly calls = new Map<string, CallWatch>();
  isBroken = false;
  /** The HTTP status with which the handshake failed. */
  refusedWith: number | undefined;
  private readonly transport: Transport & { terminateSession(): Promise<void> };

  constructor(http: HttpClient, target: SessionTarget) {
    let latest: Watch = {};
    const watchOf = (headers: Headers, method: string): Watch => {
      // A GET that resumes a call's stream says nothing of whether the call was taken.
      latest = (method === "POST" && this.calls.get(headers.get(CALL_HEADER) ?? "")) || {};
      return latest;
    };
    const read = (text: string, { requestIds }: Partial<CallWatch>): string => {
      const converted = towardsSdk(text);
      if (requestIds && converted.includes(`"method":"${ELICIT}"`)) requestIds.add(JSON.parse(converted).id);
      return converted;
    };
    const fetchOnce = createSdkFetch({ http, ...target, towardsSdk: read, fromSdk, watchOf });
    let url = new URL(target.url);
    let redirectsLeft = MOST_REDIRECTS;
    // Only the handshake, which has no effect, follows a redirect. Calls go straight to where it ended.
    const fetch: typeof fetchOnce = async (_url, init) => {
      for (;;) {
        const answer = fetchOnce(url, init);
        const watch = latest;
        const response = await answer;
        const isFollowed = init?.method === "POST" && redirectsLeft > 0;
        const next = isFollowed && watch.location && redirectTarget(target.url, url, watch.location, target.secret);
        if (!next) return response;
        redirectsLeft--;
        url = next;
      }
    };
    const transport: Session["transport"] = target.transport
      ? new SseTransport(new URL(target.url), fetchOnce, CONNECT_MS)
      : new StreamableHTTPClientTransport(new URL(target.url), { fetch });
    this.client = createClient({ versionNegotiation: { mode: target.transport ? "legacy" : "auto" } });
    this.client.onclose = () => {
      this.isBroken = true;
    };
    const send = transport.send.bind(transport);
    // Without this, the SDK would leave a call whose stream has broken waiting until its timeout. Under the older
    // revision it would also never close the stream of a call that was abandoned.
    transport.send = (given, options) => {
      const message = boxPayloads(given);
      const call = this.calls.get(options?.headers?.[CALL_HEADER] ?? "");
      if (!call) return send(message, options);
      return send(message, { ...options, requestSignal: call.signal, onRequestStreamEnd: () => call.ended() });
    };
    this.transport = transport;
    this.opened = this.client.connect(transport, { timeout: CONNECT_MS }).then(
      () => {
        redirectsLeft = 0;
        return undefined;
      },
      (error) => {
        this.isBroken = true;
        this.refusedWith = latest.status;
        if (latest.status) return turnedAway(latest.status, latest.failure?.message);
        return latest.failure?.kind === "not_sent" ? latest.failure : notSent(error);
      },
    );
  }

  /** Sends a request that has no effect in this session, and gives the server's answer. */
  async probe(id: string, stop: AbortSignal): Promise<Watch> {
    const watch: CallWatch = { signal: AbortSignal.timeout(PROBE_MS), ended: () => {} };
    this.calls.set(id, watch);
    const options = { signal: watch.signal, headers: { [CALL_HEADER]: id } };
    await until(stop, this.client.request({ method: "tools/list", params: {} }, z.unknown(), options)).catch(() => {});
    this.calls.delete(id);
    return watch;
  }

  async close(): Promise<void> {
    await until(AbortSignal.timeout(GOODBYE_MS), this.transport.terminateSession()).catch(() => {});
    await this.client.close();
    await this.transport.close();
  }
}
