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
import type { Limits } from "../../base/limits.js";
import { readTraceContext } from "../../base/trace-context.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { AdmittedRequest, Route } from "../admission/admit.js";
import { KINDS, type Kind } from "../admission/kinds.js";
import { type BodyLimit, ENVELOPE_BYTES, type HttpRequest, type HttpResponse, isClosed } from "../http.js";
import { validate } from "../validate.js";
import { decompress } from "./decompress.js";
import { toConnectError } from "./errors.js";
import type { RpcExchange, RpcMethod } from "./service.js";
import { addStandardServices } from "./standard.js";
import { guardStream, type StreamParts } from "./streams.js";

const ENTRY = createContextKey<AdmittedRequest | undefined>(undefined);

export interface RpcRouteParts extends StreamParts {
  audit: Audit;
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
  const router = createConnectRouter({
    acceptCompression: [compressionGzip],
    compressMinBytes: 64 * 1024,
    readMaxBytes: 64 * 1024,
    // A misspelt request_id that was ignored would let a resend run twice.
    jsonOptions: { ignoreUnknownFields: false },
  });

  function exchangeOf({ method }: RpcMethod, request: Message, context: HandlerContext): RpcExchange {
    const { principal, place } = context.values.get(ENTRY) as AdmittedRequest;
    validate(method.input, request);
    return {
      principal,
      place,
      trace: readTraceContext({
        traceparent: context.requestHeader.get("traceparent"),
        tracestate: context.requestHeader.get("tracestate"),
      }),
      signal: context.signal,
      require: () => {},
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
    const isCall = rpc.kind === "call";
    const handler = rpc.handler as (request: Message, exchange: RpcExchange) => never;
    if (rpc.method.methodKind === "unary") {
      const unary = async (request: Message, context: HandlerContext): Promise<never> => {
        try {
          return await handler(request, exchangeOf(rpc, request, context));
        } catch (error) {
          if (!isCall) await auditDenial(context.values.get(ENTRY)?.principal, rpc.method.name, error);
          throw toConnectError(parts, error, context);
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
          if (!isCall) await auditDenial(context.values.get(ENTRY)?.principal, rpc.method.name, error);
          throw toConnectError(parts, error, context);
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
      // Connect words the error for the client's protocol when reading the body throws it.
      refuse: (request, response, error) =>
        serve(
          handler,
          request,
          response,
          bodyOf(() => Promise.reject(toConnectError(parts, error))),
        ),
      handle: (request, response, _, entry) =>
        serve(handler, request, response, readsItself ? undefined : bodyOf(entry.takeBody), entry),
    };
  });
}

async function* bodyOf(take: () => Uint8Array | Promise<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield take();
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
