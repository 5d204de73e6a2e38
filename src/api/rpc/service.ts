import type { DescMessage, DescMethod, DescService, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Principal } from "../../access/principal.js";
import type { TraceContext } from "../../base/trace-context.js";
import type { Route } from "../admission/admit.js";
import type { Kind } from "../admission/kinds.js";
import type { Place } from "../admission/place.js";
import { withPageTokens } from "../page-tokens.js";

/** One request as a handler sees it, after authentication and validation. */
export interface RpcExchange {
  principal: Principal;
  place: Place;
  trace: TraceContext | undefined;
  /** Aborts when the client has gone or, for a stream, when its rights are lost or the server drains. */
  signal: AbortSignal;
  /** For streams: checked now, and again whenever rights may have changed. A Refusal from it ends the stream. */
  require(check: (current: Principal) => void): void;
}

type Handler<Method> = Method extends {
  methodKind: infer Kind;
  input: infer I extends DescMessage;
  output: infer O extends DescMessage;
}
  ? (
      request: MessageShape<I>,
      exchange: RpcExchange,
    ) => Kind extends "unary" ? Promise<MessageInitShape<O>> | MessageInitShape<O> : AsyncIterable<MessageInitShape<O>>
  : never;

/** Every method is admitted. These say how, where the default does not fit. */
export interface MethodTraits extends Pick<Route, "forPeers" | "needs"> {
  /** `other` by default. With `anonymous` it takes no token, and its handler must not read `principal`. */
  kind?: Kind;
}

export interface RpcMethod extends MethodTraits {
  method: DescMethod;
  handler(request: never, exchange: RpcExchange): unknown;
}

/** The handler of a listing sees its own positions, where the client sees page tokens. */
function paged({ input }: DescMethod, handler: RpcMethod["handler"]): RpcMethod["handler"] {
  if (!input.field.pageToken) return handler;
  return (request, exchange) =>
    withPageTokens(
      input,
      request,
      exchange.principal,
      (opened) => handler(opened as never, exchange) as Promise<object>,
    );
}

export function implement<Service extends DescService>(
  service: Service,
  handlers: { [Name in keyof Service["method"]]: Handler<Service["method"][Name]> },
  traits: { [Name in keyof Service["method"]]?: MethodTraits } = {},
): RpcMethod[] {
  return service.methods.map((method) => ({
    method,
    handler: paged(method, handlers[method.localName] as RpcMethod["handler"]),
    ...traits[method.localName],
  }));
}
