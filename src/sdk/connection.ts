import { type CallOptions, type Client, Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { AdminService } from "../../gen/reach/v1/admin_pb.js";
import { CallbackService } from "../../gen/reach/v1/callback_pb.js";
import { ChannelService } from "../../gen/reach/v1/channel_pb.js";
import { ConnectionService } from "../../gen/reach/v1/connection_pb.js";
import { ConsoleService } from "../../gen/reach/v1/console_pb.js";
import { ContextService } from "../../gen/reach/v1/context_pb.js";
import { ErasureService } from "../../gen/reach/v1/erasure_pb.js";
import { EventService } from "../../gen/reach/v1/event_pb.js";
import { FederationService } from "../../gen/reach/v1/federation_pb.js";
import { InvokeService } from "../../gen/reach/v1/invoke_pb.js";
import { RegistryService } from "../../gen/reach/v1/registry_pb.js";
import { ReportService } from "../../gen/reach/v1/report_pb.js";
import { RouterService } from "../../gen/reach/v1/router_pb.js";
import { pause } from "../base/time.js";
import { readArguments } from "./arguments.js";
import { AbortError, AcceptanceUnknownError, type ReachError, UnreachableError } from "./errors.js";
import { classify, retryDelayMs } from "./failure.js";
import { createTransport, type TokenSource } from "./transport.js";
import type { Logger } from "./types.js";
import { readVariable } from "./variables.js";

export const DEFAULT_URL = "http://127.0.0.1:7400";

/** How long the server may take over an answer that it need not wait for. */
export const ANSWER_TIMEOUT_MS = 15_000;

export interface ClientOptions {
  /** By default REACH_URL, or else http://127.0.0.1:7400. */
  url?: string;
  /** By default REACH_TOKEN. */
  token?: TokenSource;
  /** The certificates to trust, in PEM. By default REACH_CA_FILE, or else the system's. */
  caFile?: string;
  /** For the operator: the tenant to act in. */
  tenant?: string;
  /** How long to go on resending after a failure that may pass; 10 seconds by default. */
  retryForMs?: number;
  /** Hears of lost connections and the like. By default warnings go to standard error. */
  logger?: Logger;
  /** A Connect transport of your own, which then has to authenticate. */
  transport?: Transport;
}

/** The generated clients. They throw ConnectError and resend nothing. */
export interface Services {
  admin: Client<typeof AdminService>;
  callback: Client<typeof CallbackService>;
  channel: Client<typeof ChannelService>;
  connection: Client<typeof ConnectionService>;
  console: Client<typeof ConsoleService>;
  context: Client<typeof ContextService>;
  erasure: Client<typeof ErasureService>;
  event: Client<typeof EventService>;
  federation: Client<typeof FederationService>;
  invoke: Client<typeof InvokeService>;
  registry: Client<typeof RegistryService>;
  report: Client<typeof ReportService>;
  router: Client<typeof RouterService>;
}

export interface SendOptions {
  /** Ends the wait. It never ends a call. */
  signal?: AbortSignal;
  /** Bounds each try; 0 lifts the bound. */
  timeoutMs?: number;
  /** In place of the client's. Give 0 for a request that is not safe to repeat. */
  retryForMs?: number;
  /** Given when the request starts a call, so that a doubt about it is reported as one. */
  requestId?: string;
}

const STDERR: Logger = { info() {}, warn: (message) => console.error(`reach: ${message}`) };

/** One agent's way to one server: the generated clients, with resends and typed errors. */
export class Connection {
  readonly url: string;
  readonly rpc: Services;
  readonly logger: Logger;
  readonly retryForMs: number;
  readonly #token: TokenSource | undefined;
  /** Set from the moment that a request gave up on the server until the server next answers. */
  #down: { error: ReachError; nextTryAt: number } | undefined;

  constructor(given: ClientOptions = {}) {
    const options = readArguments(given, {
      url: "id",
      token: "any",
      caFile: "text",
      tenant: "text",
      retryForMs: "count",
      logger: "object",
      transport: "object",
    });
    this.url = (options.url ?? readVariable("REACH_URL") ?? DEFAULT_URL).trim().replace(/\/$/, "");
    this.logger = options.logger ?? STDERR;
    this.retryForMs = options.retryForMs ?? 10_000;
    this.#token = options.token ?? (options.transport ? undefined : readVariable("REACH_TOKEN"));
    const caFile = (options.caFile ?? process.env.REACH_CA_FILE) || undefined;
    const transport =
      options.transport ?? createTransport({ url: this.url, token: this.#token, tenant: options.tenant, caFile });
    this.rpc = {
      admin: createClient(AdminService, transport),
      callback: createClient(CallbackService, transport),
      channel: createClient(ChannelService, transport),
      connection: createClient(ConnectionService, transport),
      console: createClient(ConsoleService, transport),
      context: createClient(ContextService, transport),
      erasure: createClient(ErasureService, transport),
      event: createClient(EventService, transport),
      federation: createClient(FederationService, transport),
      invoke: createClient(InvokeService, transport),
      registry: createClient(RegistryService, transport),
      report: createClient(ReportService, transport),
      router: createClient(RouterService, transport),
    };
  }

  hasTokenOf(other: Connection): boolean {
    return this.#token === other.#token;
  }

  /**
   * Sends a request, and again while its failure may pass. Throws a ReachError.
   *
   * @example await connection.send((rpc, call) => rpc.admin.whoAmI({}, call));
   */
  async send<T>(request: (rpc: Services, call: CallOptions) => Promise<T>, options: SendOptions = {}): Promise<T> {
    const { signal, requestId, timeoutMs = ANSWER_TIMEOUT_MS, retryForMs = this.retryForMs } = options;
    const ordinary = options.retryForMs === undefined;
    const named = (error: ReachError): ReachError => Object.assign(error, { requestId });
    if (ordinary && this.#down && performance.now() < this.#down.nextTryAt) {
      throw named(new UnreachableError(this.#down.error.message, { cause: this.#down.error }));
    }
    let doubtful = false;
    let giveUpAt: number | undefined;
    for (let failures = 0; ; failures++) {
      if (signal?.aborted) throw named(new AbortError(signal.reason));
      const sentAt = performance.now();
      try {
        const answer = await request(this.rpc, { signal, timeoutMs });
        this.#down = undefined;
        return answer;
      } catch (thrown) {
        if (signal?.aborted) throw named(new AbortError(signal.reason));
        const { error, ...failure } = classify(thrown, this.url);
        const now = performance.now();
        const unreachable = error instanceof UnreachableError;
        const silent = ConnectError.from(thrown).code === Code.DeadlineExceeded;
        if (!unreachable) this.#down = undefined;
        doubtful ||= failure.doubtful;
        // A wait that a proxy cut after a long time is no sign of an outage, so it earns a fresh allowance.
        const cut = now - sentAt > ANSWER_TIMEOUT_MS && !silent;
        if (giveUpAt === undefined || (cut && unreachable)) giveUpAt = now + retryForMs;

        const delayMs = retryDelayMs(failures, error);
        const passing = failure.passing || (doubtful && error.reason === "rate_limited");
        const knownDown = ordinary && this.#down !== undefined && !doubtful;
        if (passing && !knownDown && now + delayMs < giveUpAt) {
          await pause(delayMs, signal);
          continue;
        }
        // Where finding out is slow, as when packets are dropped, the next requests fail without trying.
        if (unreachable && (!failure.doubtful || (silent && ordinary)))
          this.#down = { error, nextTryAt: now - sentAt > 1_000 ? now + 5_000 : now };
        throw doubtful && requestId !== undefined ? new AcceptanceUnknownError(requestId, error) : named(error);
      }
    }
  }
}
