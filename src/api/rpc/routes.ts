import type { DescMethodStreaming, DescMethodUnary, Message } from "@bufbuild/protobuf";
import {
  ConnectError,
  createConnectRouter,
  createContextKey,
  createContextValues,
  type HandlerContext,
} from "@connectrpc/connect";
import type { UniversalHandler } from "@connectrpc/connect/protocol";
import {
  compressionGzip,
  universalRequestFromNodeRequest,
  universalResponseToNodeResponse,
} from "@connectrpc/connect-node";
import { type Audit, createDenialAudit } from "../../access/audit.js";
import { Refusal } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { readTraceContext, type TraceContext } from "../../base/trace-context.js";
import type { Intake, NamedRequest } from "../../calls/intake/intake.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { AdmittedRequest, Route } from "../admission/admit.js";
import { KINDS, type Kind } from "../admission/kinds.js";
import { type BodyLimit, ENVELOPE_BYTES, type HttpRequest, type HttpResponse, isClosed } from "../http.js";
import { validate } from "../validate.js";
import { decompress } from "./decompress.js";
import { COMPRESS_MIN_BYTES, readDirectly } from "./direct-unary.js";
import { toConnectError } from "./errors.js";
import type { RpcExchange, RpcMethod } from "./service.js";
import { addStandardServices } from "./standard.js";
import { guardStream, type StreamParts } from "./streams.js";

const ENTRY = createContextKey<AdmittedRequest | undefined>(undefined);

export interface RpcRouteParts extends StreamParts {
  audit: Audit;
  intake: Intake;
  limits: Limits;
  metrics: Metrics;
  log: Logger;
  /** Why this replica should get no new calls; `undefined` when it is ready. */
  notReady: () => string | undefined;
  /** Aborts when shutdown starts, so that streams end and their clients move to another replica. */
  draining: AbortSignal;
}

/** Serves the methods, with reflection and health, as gRPC, gRPC-Web and Connect. */
export function rpcRoutes(parts: RpcRouteParts, methods: RpcMethod[]): Route[] {
  const { limits } = parts;
  const auditDenial = createDenialAudit(parts.audit);
  /** Connect answers a request that it cannot decode by itself, so these are the ones that got further. */
  const decoded = new WeakSet<AdmittedRequest>();
  const router = createConnectRouter({
    acceptCompression: [compressionGzip],
    compressMinBytes: COMPRESS_MIN_BYTES,
    readMaxBytes: 64 * 1024,
    // A misspelt request_id that was ignored would let a resend run twice.
    jsonOptions: { ignoreUnknownFields: false },
  });

  function exchangeOf({ method }: RpcMethod, request: Message, context: HandlerContext): RpcExchange {
    validate(method.input, request);
    const headers = context.requestHeader;
    const trace = readTraceContext({ traceparent: headers.get("traceparent"), tracestate: headers.get("tracestate") });
    return new Exchange(context.values.get(ENTRY) as AdmittedRequest, trace, context);
  }

  async function failure(
    { kind, method }: RpcMethod,
    entry: AdmittedRequest | undefined,
    error: unknown,
    context: Pick<HandlerContext, "signal" | "protocolName">,
    request: Message,
  ): Promise<ConnectError> {
    if (kind !== "call") await auditDenial(entry?.principal, method.name, error);
    else if (entry) await parts.intake.recordMalformed(entry.principal, error, request as NamedRequest);
    return toConnectError(parts, error, context);
  }

  function handleUnary(rpc: RpcMethod, handler: UniversalHandler): Route["handle"] {
    const { input, output } = rpc.method;
    async function run(
      { message, exchange }: NonNullable<ReturnType<typeof readDirectly>>,
      request: HttpRequest,
      response: HttpResponse,
      entry: AdmittedRequest,
    ): Promise<void> {
      try {
        validate(input, message);
        const answer = await rpc.handler(
          message as never,
          new Exchange(entry, readTraceContext(request.headers), exchange),
        );
        await exchange.answer(output, answer as object);
      } catch (error) {
        const refusal = await failure(rpc, entry, error, exchange, message);
        if (!isClosed(response)) await refuse(handler, request, response, refusal);
      }
    }
    async function leaveToConnect(
      request: HttpRequest,
      response: HttpResponse,
      body: AsyncIterable<Uint8Array>,
      entry: AdmittedRequest,
    ): Promise<void> {
      await serve(handler, request, response, body, entry);
      if (rpc.kind !== "call" || decoded.has(entry)) return;
      const unread = `The request could not be read as ${input.typeName}. Check its encoding and the names of its fields.`;
      await parts.intake.recordMalformed(entry.principal, new Refusal("invalid_request", unread));
    }
    return (request, response, _, entry) => {
      const body = entry.takeBody();
      const direct = readDirectly(input, request, response, body);
      return direct ? run(direct, request, response, entry) : leaveToConnect(request, response, bodyOf([body]), entry);
    };
  }

  // In Connect's JSON a payload is a string inside a string, and escaping can double it.
  function bodyLimit(kind: Kind = "other"): BodyLimit {
    if (KINDS[kind].small) return { bytes: ENVELOPE_BYTES };
    if (kind === "files") return { bytes: 2 * limits.apply_bytes, setting: "apply_bytes" };
    return { bytes: 2 * limits.payload_bytes + ENVELOPE_BYTES, setting: "payload_bytes" };
  }

  for (const rpc of methods) {
    const options = { readMaxBytes: bodyLimit(rpc.kind).bytes };
    const handler = rpc.handler as (request: Message, exchange: RpcExchange) => never;
    if (rpc.method.methodKind === "unary") {
      const unary = async (request: Message, context: HandlerContext): Promise<never> => {
        decoded.add(context.values.get(ENTRY) as AdmittedRequest);
        try {
          return await handler(request, exchangeOf(rpc, request, context));
        } catch (error) {
          throw await failure(rpc, context.values.get(ENTRY), error, context, request);
        }
      };
      router.rpc(rpc.method as DescMethodUnary, unary, options);
    } else {
      const stream = async function* (request: Message, context: HandlerContext): AsyncGenerator<never> {
        try {
          context.responseHeader.set("cache-control", "no-cache");
          context.responseHeader.set("x-accel-buffering", "no");
          const open = (exchange: RpcExchange): AsyncIterable<never> => handler(request, exchange);
          for await (const message of guardStream(parts, exchangeOf(rpc, request, context), open)) {
            try {
              yield message;
            } catch {
              // Connect throws a failed write back into the stream whose client has gone.
              return;
            }
          }
        } catch (error) {
          throw await failure(rpc, context.values.get(ENTRY), error, context, request);
        }
      };
      router.rpc(rpc.method as DescMethodStreaming, stream as never, options);
    }
  }
  addStandardServices(router, parts);

  return router.handlers.map((handler): Route => {
    const rpc = methods.find(({ method }) => method === handler.method);
    // Only the standard services are not among the methods.
    const kind = rpc ? rpc.kind : "anonymous";
    const readsItself = handler.method.methodKind === "bidi_streaming";
    return {
      method: "POST",
      path: handler.requestPath,
      kind,
      forPeers: rpc?.forPeers,
      needs: rpc?.needs,
      body: readsItself ? "stream" : bodyLimit(kind),
      expand: decompress,
      refuse: (request, response, error) => refuse(handler, request, response, toConnectError(parts, error)),
      handle:
        rpc?.method.methodKind === "unary"
          ? handleUnary(rpc, handler)
          : (request, response, _, entry) =>
              serve(handler, request, response, readsItself ? undefined : bodyOf([entry.takeBody()]), entry),
    };
  });
}

/** Its signal is read only when a handler asks for it, since it may have to be made. */
class Exchange implements RpcExchange {
  readonly principal: RpcExchange["principal"];
  readonly place: RpcExchange["place"];

  constructor(
    { principal, place }: AdmittedRequest,
    readonly trace: TraceContext | undefined,
    private readonly source: { signal: AbortSignal },
  ) {
    this.principal = principal;
    this.place = place;
  }

  get signal(): AbortSignal {
    return this.source.signal;
  }

  require(): void {}
}

/** Empties `chunks`, so that the body is not kept while the request waits. */
async function* bodyOf(chunks: Uint8Array[]): AsyncGenerator<Uint8Array> {
  while (chunks.length > 0) yield chunks.shift() as Uint8Array;
}

/** Connect words an error for the client's protocol when reading the body throws it. */
function refuse(
  handler: UniversalHandler,
  request: HttpRequest,
  response: HttpResponse,
  error: ConnectError,
): Promise<void> {
  return serve(handler, request, response, { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(error) }) });
}

/** Resolves once the response has closed and the method has ended, which may be long after the client has gone. */
async function serve(
  handler: UniversalHandler,
  request: HttpRequest,
  response: HttpResponse,
  body: AsyncIterable<Uint8Array> | undefined,
  entry?: AdmittedRequest,
): Promise<void> {
  const closed = isClosed(response) || new Promise((resolve) => response.once("close", resolve));
  const values = createContextValues().set(ENTRY, entry);
  const universal = universalRequestFromNodeRequest(request, response, undefined, values);
  const answer = await handler(body ? { ...universal, body } : universal);
  // Except in Connect's own unary protocol, the method runs while the answer's body is read.
  let making: Promise<unknown> | undefined;
  const messages = answer.body?.[Symbol.asyncIterator]();
  const isStream = handler.method.methodKind !== "unary";
  const paced = messages && {
    next() {
      const turn = making && isStream ? entry?.place.nextTurn() : undefined;
      const next = turn ? turn.then(() => messages.next()) : messages.next();
      making = next.catch(() => {});
      return next;
    },
    return: messages.return?.bind(messages),
    throw: messages.throw?.bind(messages),
  };
  // This settles only when it fails.
  const writing = universalResponseToNodeResponse(
    { ...answer, body: paced && { [Symbol.asyncIterator]: () => paced } },
    response,
  );
  await Promise.race([closed, writing]).catch((error) => {
    // It could not be written, because the client has gone.
    if (!(error instanceof ConnectError)) throw error;
    response.destroy();
  });
  await making;
}
