import { AgentCard } from "@a2a-js/sdk";
import { Client, JsonRpcTransportFactory, RestTransportFactory, TenantTransportDecorator } from "@a2a-js/sdk/client";
import type { A2aEndpoint } from "../../declarations/types.js";
import type { Delivery } from "../adapter.js";
import { allHeaders } from "../call-headers.js";
import type { HttpClient } from "../http/client.js";
import { createSdkFetch, type Watch } from "../http/sdk-fetch.js";
import { EndpointError } from "../outcomes.js";
import type { Secret } from "../secret.js";
import { fromSdk, towardsSdk } from "./payloads.js";

/** The A2A SDK's client for one attempt, sending through Reach's own HTTP client. */
export async function createClient(
  endpoint: A2aEndpoint,
  delivery: Delivery,
  { http, secret, watchOf }: { http: HttpClient; secret: Secret; watchOf(): Watch },
): Promise<Client> {
  const { url, binding = "JSONRPC", protocolVersion = "1.0" } = endpoint;
  const isDataNested = binding.toUpperCase() === "HTTP+JSON" && /^0\./.test(protocolVersion);
  const fetchImpl = createSdkFetch({
    http,
    url,
    hosts: delivery.hosts,
    headers: allHeaders(endpoint.headers, secret, delivery),
    secret,
    maxBytes: delivery.maxResultBytes,
    fromSdk,
    towardsSdk: (text) => towardsSdk(text, isDataNested),
    watchOf,
  });
  const options = { fetchImpl, legacyCompat: { enabled: true } };
  const factories = [new JsonRpcTransportFactory(options), new RestTransportFactory(options)];
  const factory = factories.find((it) => it.protocolName === binding.toUpperCase());
  if (!factory) throw new EndpointError(`Reach speaks A2A over JSONRPC and HTTP+JSON, not ${binding}.`);
  // The declaration already holds what the agent's card said, so the card is not fetched again.
  const supportedInterfaces = [{ url, protocolBinding: factory.protocolName, protocolVersion }];
  const card = AgentCard.fromJSON({ supportedInterfaces });
  const transport = await factory.create(url, card);
  return new Client(endpoint.tenant ? new TenantTransportDecorator(transport, endpoint.tenant) : transport, card);
}
