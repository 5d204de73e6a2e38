import { randomUUID } from "node:crypto";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { WatchReceiptsResponse } from "../../gen/reach/v1/callback_pb.js";
import type { SubscribeResponse } from "../../gen/reach/v1/event_pb.js";
import { Decision } from "../../gen/reach/v1/router_pb.js";
import type { SourceFile } from "../declarations/types.js";
import { encodeArgument, readArguments, type Shape } from "./arguments.js";
import * as calls from "./calls.js";
import {
  type ApplyOptions,
  type ApplyResult,
  apply,
  type Capability,
  type CapabilityFilter,
  type FeedbackResult,
  listCapabilities,
} from "./catalogue.js";
import { type ClientOptions, Connection, type Services } from "./connection.js";
import { type ContextClient, createContextClient } from "./context.js";
import { spell, toCandidate, toEvent, toReceipt } from "./decode.js";
import { type DiffOptions, type DiffResult, diff } from "./diff.js";
import { type EraseRequest, type Erasure, erase } from "./erasure.js";
import { parentCallId } from "./parent-call.js";
import type { Handler, ProvidedDeclaration } from "./provider/handler.js";
import { type ProvideOptions, type Provider, provide } from "./provider/provide.js";
import { answer } from "./questions.js";
import { revealCall } from "./reveal.js";
import { type Feed, type FeedOptions, openFeed } from "./streams.js";
import { inClientSpan } from "./tracing.js";
import type {
  AnswerResult,
  CallHandle,
  CallRef,
  CallRequest,
  CancelResult,
  NewAnswer,
  ReachEvent,
  Receipt,
  ResultOptions,
  RevealedCall,
  RouteRequest,
  RouteResult,
  WaitOptions,
} from "./types.js";

const FEED_OPTIONS: Shape<FeedOptions> = { cursor: "text", onGap: "function", signal: "signal" };

export interface NewEvent {
  /** A capability that the agent provides. */
  capability: string;
  /** The kind of event, in your own words. */
  type: string;
  /** Any JSON value; null by default. */
  data?: unknown;
  /** Publishing the same id again stores nothing. One is made up by default. */
  eventId?: string;
  /** Whom it is about, for `erase`. Inside a handler it is the call's subject by default. */
  subject?: string;
}

/**
 * An agent's way into Reach. An idle client never keeps the process alive, so it needs no closing.
 *
 * @example
 * const reach = new ReachClient();
 * const { content } = await reach.invoke({ intent: "where is my parcel", params: { waybill_id: "WB20240001" } });
 */
export class ReachClient {
  readonly connection: Connection;
  /** The generated clients, for every method that has no wrapper here. */
  readonly rpc: Services;
  /** Stores what the agent knows once, for calls to refer to. */
  readonly context: ContextClient;

  constructor(options?: ClientOptions) {
    this.connection = new Connection(options);
    this.rpc = this.connection.rpc;
    this.context = createContextClient(this.connection);
  }

  /** Calls a capability and waits. Returns only a success; anything else is a typed error. */
  invoke<Content = unknown>(request: CallRequest): Promise<Receipt<Content>> {
    return calls.invoke(this.connection, request);
  }

  /**
   * Returns as soon as the call is committed; it waits in the queue while its provider is away.
   *
   * @example
   * const call = await reach.dispatch({ capability: "report.sales" });
   * const { content } = await call.wait();
   */
  dispatch<Content = unknown>(request: CallRequest): Promise<CallHandle<Content>> {
    return calls.dispatch(this.connection, request);
  }

  /** Collects the result of an earlier call, as `invoke` would have returned it. */
  wait<Content = unknown>(call: CallRef, options: ResultOptions = {}): Promise<Receipt<Content>> {
    return calls.waitFor(this.connection, call, options);
  }

  /** A call's receipt, whatever its status. With `timeoutMs`, waits that long for the call to end or to ask. */
  getCall(call: CallRef, options: WaitOptions = {}): Promise<Receipt> {
    return calls.getCall(this.connection, call, options);
  }

  /** The receipt of a call that has ended, as a JWS that `verifyReceipt` checks offline. */
  getSignedReceipt(call: CallRef): Promise<string> {
    return calls.getSignedReceipt(this.connection, call);
  }

  /**
   * For admins: a call with the values that the policy masks. Each use is written to the audit.
   *
   * @example const { params, receipt } = await reach.revealCall({ callId });
   */
  revealCall(call: CallRef): Promise<RevealedCall> {
    return revealCall(this.connection, call);
  }

  /**
   * Answers the question in a call's receipt, and the call goes on. The first answer counts.
   *
   * @example await reach.answer(requestId, { questionId: question.id, content: { seat: "12A" } });
   */
  answer(call: CallRef, given: NewAnswer & { questionId: string }): Promise<AnswerResult> {
    return answer(this.connection, call, given);
  }

  /** Ends a queued call, or asks a running one to stop. It undoes nothing, and is safe to repeat. */
  cancel(call: CallRef): Promise<CancelResult> {
    return calls.cancel(this.connection, call);
  }

  /** Says which capability a request would reach, and runs nothing. */
  async route(request: RouteRequest): Promise<RouteResult> {
    const { params, signal, ...plain } = readArguments(request, {
      intent: "text",
      capability: "text",
      params: "object",
      domain: "text",
      tags: "texts",
      limit: "count",
      asAgent: "text",
      signal: "signal",
    });
    const message = { ...plain, paramsJson: encodeArgument("params", params) };
    const { decision, matcher, candidates, chosenBy, reason } = await inClientSpan("reach.route", {}, (headers) =>
      this.connection.send((rpc, call) => rpc.router.route(message, { ...call, headers }), { signal }),
    );
    return { decision: spell(Decision, decision), matcher, candidates: candidates.map(toCandidate), chosenBy, reason };
  }

  /**
   * Proposes an intent as an example of a capability. It affects routing once the owner or an admin accepts it.
   * The status is `open`, unless the same proposal was decided before.
   */
  async feedback(example: { intent: string; capability: string }): Promise<FeedbackResult> {
    const message = readArguments(example, { intent: "id", capability: "id" });
    const { proposalId, status } = await this.connection.send((rpc, call) => rpc.router.feedback(message, call));
    return { proposalId, status: status as FeedbackResult["status"] };
  }

  /** Every capability that the agent may call or provide. */
  capabilities(filter: CapabilityFilter = {}): Promise<Capability[]> {
    return listCapabilities(this.connection, filter);
  }

  /** Applies declarations and policy, as `reach apply` does. */
  apply(files: SourceFile[], options: ApplyOptions = {}): Promise<ApplyResult> {
    return apply(this.connection, files, options);
  }

  /** Says what `apply` would change and break, as `reach diff` does. */
  diff(files: SourceFile[], options: DiffOptions = {}): Promise<DiffResult> {
    return diff(this.connection, files, options);
  }

  /**
   * For admins: says what Reach stores of a subject, a session, an agent or a text and, with `confirm`, erases it. If it
   * is cut short, call it again.
   *
   * @example const { counts, openCalls } = await reach.erase({ subject: "customer-81", confirm: true });
   */
  erase(request: EraseRequest): Promise<Erasure> {
    return erase(this.connection, request);
  }

  /**
   * The receipts of the agent's calls, as they end.
   *
   * @example for await (const receipt of reach.watchReceipts({ cursor })) save(receipt, receipt.cursor);
   */
  watchReceipts(options: FeedOptions & { wholeTenant?: boolean } = {}): Feed<Receipt> {
    const { wholeTenant, ...feed } = readArguments(options, { ...FEED_OPTIONS, wholeTenant: "flag" });
    return openFeed<Receipt, WatchReceiptsResponse>(
      this.connection,
      {
        open: (cursor, signal) => this.rpc.callback.watchReceipts({ cursor, wholeTenant }, { signal }),
        itemOf: ({ receipt }) => receipt && toReceipt(receipt),
      },
      feed,
    );
  }

  /** The events of a capability that the agent may call. */
  subscribe<Data = unknown>(capability: string, options: FeedOptions = {}): Feed<ReachEvent<Data>> {
    return openFeed<ReachEvent<Data>, SubscribeResponse>(
      this.connection,
      {
        open: (cursor, signal) => this.rpc.event.subscribe({ capability, cursor }, { signal }),
        itemOf: ({ event }) => event && (toEvent(event) as ReachEvent<Data>),
      },
      readArguments(options, FEED_OPTIONS),
    );
  }

  /** Publishes an event under a capability that the agent provides. */
  async publish(event: NewEvent): Promise<{ eventId: string; cursor: string }> {
    const { data, ...plain } = readArguments(event, {
      capability: "id",
      type: "text",
      data: "any",
      eventId: "id",
      subject: "text",
    });
    const message = {
      eventId: randomUUID(),
      parentCallId: parentCallId(this.connection),
      ...plain,
      dataJson: encodeArgument("data", data ?? null),
    };
    const { eventId, cursor } = await this.connection.send((rpc, call) => rpc.event.publish(message, call));
    return { eventId, cursor };
  }

  /**
   * Serves a capability from this process until the provider is closed. Resolves once it can be called.
   *
   * @example
   * await reach.provide(
   *   { name: "summarize", description: "Shorten a document", input: z.object({ text: z.string() }) },
   *   ({ params, signal }) => summarize(params.text, signal),
   * );
   */
  provide<
    Input extends StandardSchemaV1 | undefined = undefined,
    Output extends StandardSchemaV1 | undefined = undefined,
  >(
    declaration: ProvidedDeclaration<Input, Output>,
    handler: Handler<Input, Output>,
    options: ProvideOptions = {},
  ): Promise<Provider> {
    return provide(this.connection, declaration, handler as Handler, options);
  }
}
