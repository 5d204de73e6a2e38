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
import { createDenialAudit } from "../../access/audit.js";
import type { Principal } from "../../access/principal.js";
import type { Admitted } from "../../calls/admission.js";
import type { Domain } from "../domain.js";
import { ENVELOPE_BYTES, type HttpRequest, type HttpResponse, type HttpRoute, identify, readBody } from "../http.js";
import { validate } from "../validate.js";
import { toConnectError } from "./errors.js";
import type { Exchange, RpcMethod } from "./service.js";
import { addStandardServices } from "./standard.js";
import { guardStream } from "./streams.js";

interface Asker {
  principal?: Principal;
  admitted?: Admitted;
  /** A handler has the request, and gives up its place when its work ends, which may be after the client has gone. */
  handled?: boolean;
}

const ASKER = createContextKey<Asker>({});

/** Serves the methods, with reflection and health, as gRPC, gRPC-Web and Connect. */
export function rpcRoutes(domain: Domain, methods: RpcMethod[]): HttpRoute[] {
  const { limits } = domain;
  const auditDenial = createDenialAudit(domain.audit);
  const router = createConnectRouter({
    acceptCompression: [compressionGzip],
    compressMinBytes: 64 * 1024,
    readMaxBytes: 64 * 1024,
    // A misspelt request_id that was ignored would let a resend run twice.
    jsonOptions: { ignoreUnknownFields: false },
  });

  function exchangeOf({ method }: RpcMethod, request: Message, context: HandlerContext): Exchange {
    const asker = context.values.get(ASKER);
    asker.handled = true;
    validate(method.input, request);
    return {
      principal: asker.principal as Principal,
      traceparent: context.requestHeader.get("traceparent") ?? undefined,
      signal: context.signal,
      require: () => {},
    };
  }

  // In Connect's JSON a payload is a string inside a string, and escaping can double it.
  const bodyLimit = ({ files }: RpcMethod): { bytes: number; setting: "apply_bytes" | "payload_bytes" } =>
    files
      ? { bytes: 2 * limits.apply_bytes, setting: "apply_bytes" }
      : { bytes: 2 * limits.payload_bytes + ENVELOPE_BYTES, setting: "payload_bytes" };

  for (const rpc of methods) {
    const options = { readMaxBytes: bodyLimit(rpc).bytes };
    const isCall = ["Invoke", "Dispatch", "SendCall"].includes(rpc.method.name);
    const handler = rpc.handler as (request: Message, exchange: Exchange) => never;
    if (rpc.method.methodKind === "unary") {
      const unary = async (request: Message, context: HandlerContext): Promise<never> => {
        try {
          return await handler(request, exchangeOf(rpc, request, context));
        } catch (error) {
          if (!isCall) await auditDenial(context.values.get(ASKER).principal, rpc.method.name, error);
          throw toConnectError(domain, error, context);
        } finally {
          context.values.get(ASKER).admitted?.leave();
        }
      };
      router.rpc(rpc.method as DescMethodUnary, unary, options);
    } else {
      const stream = async function* (request: Message, context: HandlerContext): AsyncGenerator<never> {
        try {
          context.responseHeader.set("cache-control", "no-cache");
          context.responseHeader.set("x-accel-buffering", "no");
          const open = (exchange: Exchange): AsyncIterable<never> => handler(request, exchange);
          for await (const message of guardStream(domain, exchangeOf(rpc, request, context), open)) {
            try {
              yield message;
            } catch {
              // Connect throws a failed write back into the stream whose client has gone.
              return;
            }
          }
        } catch (error) {
          if (!isCall) await auditDenial(context.values.get(ASKER).principal, rpc.method.name, error);
          throw toConnectError(domain, error, context);
        } finally {
          context.values.get(ASKER).admitted?.leave();
        }
      };
      router.rpc(rpc.method as DescMethodStreaming, stream as never, options);
    }
  }
  addStandardServices(router, domain);

  /** The token is checked before the body is read, so that nobody without one can make the server hold a large message. */
  async function serve(
    handler: UniversalHandler,
    rpc: RpcMethod | undefined,
    request: HttpRequest,
    response: HttpResponse,
  ): Promise<void> {
    const asker: Asker = {};
    response.once("close", () => asker.handled || asker.admitted?.leave());
    const universal = universalRequestFromNodeRequest(
      request,
      response,
      undefined,
      createContextValues().set(ASKER, asker),
    );
    async function* checkedBody(checked: RpcMethod): AsyncGenerator<Uint8Array> {
      try {
        if (!checked.anonymous) asker.principal = await identify(domain, request, checked.report, checked.forPeers);
        if (checked.newWork && asker.principal) asker.admitted = domain.admission.enter(asker.principal);
        const limit = checked.anonymous
          ? { bytes: ENVELOPE_BYTES, setting: "payload_bytes" as const }
          : bodyLimit(checked);
        yield await readBody(request, limits, limit, asker.admitted);
      } catch (error) {
        asker.admitted?.leave();
        request.resume();
        throw toConnectError(domain, error);
      }
    }
    try {
      await universalResponseToNodeResponse(
        await handler(rpc ? { ...universal, body: checkedBody(rpc) } : universal),
        response,
      );
    } catch (error) {
      // It could not be written, because the client has gone.
      if (!(error instanceof ConnectError)) throw error;
    }
  }

  return router.handlers.map((handler) => {
    const rpc = methods.find(({ method }) => method === handler.method);
    return {
      method: "POST",
      path: handler.requestPath,
      handle: (request, response) => serve(handler, rpc, request, response),
    };
  });
}
