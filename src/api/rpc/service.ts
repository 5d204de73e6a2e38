import type { DescMessage, DescMethod, DescService, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Principal } from "../../access/principal.js";

/** One request as a handler sees it, after authentication and validation. */
export interface Exchange {
  principal: Principal;
  traceparent: string | undefined;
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
      exchange: Exchange,
    ) => Kind extends "unary" ? Promise<MessageInitShape<O>> | MessageInitShape<O> : AsyncIterable<MessageInitShape<O>>
  : never;

export interface MethodTraits {
  /** It passes through admission. */
  newWork?: boolean;
  /** A result or a heartbeat, which is taken even while the mirror is stale. */
  report?: boolean;
  /** It carries files, up to `limits.apply_bytes`. */
  files?: boolean;
  /** It takes no token, and its handler must not read `principal`. */
  anonymous?: boolean;
  /** It takes a peer's token, and no other. */
  forPeers?: boolean;
}

export interface RpcMethod extends MethodTraits {
  method: DescMethod;
  handler(request: never, exchange: Exchange): unknown;
}

export function implement<Service extends DescService>(
  service: Service,
  handlers: { [Name in keyof Service["method"]]: Handler<Service["method"][Name]> },
  traits: { [Name in keyof Service["method"]]?: MethodTraits } = {},
): RpcMethod[] {
  return service.methods.map((method) => ({
    method,
    handler: handlers[method.localName] as RpcMethod["handler"],
    ...traits[method.localName],
  }));
}
