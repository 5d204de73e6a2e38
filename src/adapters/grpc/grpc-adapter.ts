import { fromBinary, fromJson, type JsonValue, toBinary, toJson } from "@bufbuild/protobuf";
import { type Client, type Metadata, status } from "@grpc/grpc-js";
import { messageOf } from "../../base/errors.js";
import { canonicalJson, ExactNumber, isJsonObject, type Json } from "../../base/json.js";
import type { GrpcEndpoint } from "../../declarations/types.js";
import type { Outcome } from "../adapter.js";
import { allHeaders } from "../call-headers.js";
import { IdleCache } from "../idle-cache.js";
import { connectionKey, type Network } from "../network.js";
import * as outcomes from "../outcomes.js";
import type { RemoteAdapter } from "../remote-adapter.js";
import { until, withStop } from "../signals.js";
import { connect, isReady } from "./channel.js";
import { MAX_DESCRIPTOR_BYTES, type Method, methodByReflection, methodInSet } from "./descriptors.js";
import { exchange, type GrpcReply, metadataOf } from "./exchange.js";

interface Connection {
  client: Promise<Client>;
  isUsable(): boolean;
  /** Kept no longer than the connection, since a server that restarts may have changed. */
  reflected: Map<string, Method>;
}

/** Calls unary and server-streaming methods; the result of a stream is the list of its messages. */
export function createGrpcAdapter(network: Network): RemoteAdapter<GrpcEndpoint> {
  const connections = new IdleCache<Connection>(async ({ client }) => (await client).close());
  const declared = new WeakMap<GrpcEndpoint, Method>();

  async function methodOf(endpoint: GrpcEndpoint, connection: Connection, metadata: Metadata): Promise<Method> {
    const { method: name, descriptorSet } = endpoint;
    if (descriptorSet) {
      const method = declared.get(endpoint) ?? methodInSet(descriptorSet, name);
      declared.set(endpoint, method);
      return method;
    }
    const method =
      connection.reflected.get(name) ?? (await methodByReflection(await connection.client, metadata, name));
    connection.reflected.set(name, method);
    return method;
  }

  return {
    deliver: (endpoint, delivery, control, secret) =>
      withStop(control, async (signal) => {
        const { hosts, timeoutMs, maxResultBytes: maxBytes } = delivery;
        if (Object.keys(secret.query).length > 0)
          return outcomes.misconfigured("A credential that goes in the URL's query cannot be used with gRPC.");
        const held = connections.hold(
          connectionKey(`${maxBytes} ${endpoint.url}`, hosts),
          () => track(connect(network, endpoint.url, hosts, Math.max(maxBytes, MAX_DESCRIPTOR_BYTES))),
          (connection) => connection.isUsable(),
        );
        let sent = false;
        try {
          const client = await until(signal, held.value.client);
          const metadata = metadataOf(allHeaders(endpoint.headers, secret, delivery));
          const method = await until(signal, methodOf(endpoint, held.value, metadata));
          const message = encode(method, delivery.params);
          sent = true;
          const path = `/${endpoint.method}`;
          const reply = await exchange(client, { path, message, metadata, timeoutMs, maxBytes, signal });
          if (reply.status.code === status.DEADLINE_EXCEEDED) held.retire();
          if (reply.status.code !== status.CANCELLED || !signal.aborted) return outcomeOf(reply, method, maxBytes);
          return control.deadline.aborted ? outcomes.timedOut(true) : outcomes.cancelUnconfirmed();
        } catch (error) {
          if (sent) throw error;
          return outcomes.neverLeft(error, control);
        } finally {
          // A firewall or proxy may have dropped the connection silently. Reach sends no pings to find out, because
          // servers disconnect clients that do.
          if (control.deadline.aborted) held.retire();
          held.release();
        }
      }),
    close: () => connections.close(),
  };
}

function track(client: Promise<Client>): Connection {
  const connection: Connection = { client, isUsable: () => true, reflected: new Map() };
  client.then(
    (connected) => Object.assign(connection, { isUsable: () => isReady(connected) }),
    () => Object.assign(connection, { isUsable: () => false }),
  );
  return connection;
}

function encode({ desc, registry }: Method, params: Json): Uint8Array {
  try {
    return toBinary(desc.input, fromJson(desc.input, protoJson(params), { registry }));
  } catch (error) {
    throw new outcomes.UnsendableError(`The params are not a ${desc.input.typeName}: ${messageOf(error)}`);
  }
}

/** Protobuf's JSON takes a number that no double can hold as a string. */
function protoJson(value: Json): JsonValue {
  if (value instanceof ExactNumber) {
    const double = Number(value.text);
    return Number.isFinite(double) && canonicalJson(double) === canonicalJson(value) ? double : value.text;
  }
  if (Array.isArray(value)) return value.map(protoJson);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, protoJson(item)]));
}

function outcomeOf(reply: GrpcReply, method: Method, maxBytes: number): Outcome {
  if (reply.isTooLarge) return outcomes.tooLarge(maxBytes);
  if (reply.wasRefused) return outcomes.notSent(new Error("the server refused the stream"));
  const { code, details } = reply.status;
  if (code === status.OK) return decode(reply.messages, method, maxBytes);
  if (code === status.DEADLINE_EXCEEDED) return outcomes.timedOut(true);
  const said = `${status[code]}: ${details}`;
  // The transport and proxies give these too, when a connection breaks under a running call.
  if (code === status.UNAVAILABLE || code === status.CANCELLED || /RST_STREAM|HTTP status|^Received/.test(details)) {
    return outcomes.connectionLost(said);
  }
  const failed = outcomes.providerError(`The provider answered ${said}`);
  if (code === status.UNAUTHENTICATED) return { ...failed, reason: "provider_unauthorized" };
  return code === status.RESOURCE_EXHAUSTED || code === status.ABORTED ? { ...failed, transient: true } : failed;
}

function decode(messages: Buffer[], { desc, registry }: Method, maxBytes: number): Outcome {
  const { output, proto } = desc;
  if (!proto.serverStreaming && messages.length !== 1) {
    return outcomes.invalidResult(`The provider answered a unary call with ${messages.length} messages.`);
  }
  try {
    const options = { registry, useProtoFieldName: true, alwaysEmitImplicit: true };
    const all = messages.map((bytes) => toJson(output, fromBinary(output, bytes), options));
    return outcomes.succeeded(JSON.stringify(proto.serverStreaming ? all : all[0]), maxBytes);
  } catch (error) {
    return outcomes.invalidResult(`The provider's answer is not a ${output.typeName}: ${messageOf(error)}`);
  }
}
