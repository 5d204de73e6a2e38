import { type InputRequiredResult, UrlElicitationRequiredError } from "@modelcontextprotocol/server";
import type { Refusal } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import { closedSignal } from "../http.js";
import type { ClientAbilities } from "./client-abilities.js";
import { DEFAULT_WAIT_MS } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";

// `connection_required` as URL elicitation. Nothing is kept between the request and its retry, which is a new call.

/** Followed by the credential's name. */
const KEY_PREFIX = "reach/connect/";

interface Asker {
  era: "legacy" | "modern";
  client: ClientAbilities;
  params: { inputResponses?: unknown };
}

/** A client retries as soon as the person agrees to open the link, which is before they have connected. */
export async function awaitAcceptedConnection(exchange: McpExchange, responses: unknown): Promise<void> {
  const [key] =
    Object.entries(isJsonObject(responses) ? responses : {}).find(
      ([key, response]) => key.startsWith(KEY_PREFIX) && isJsonObject(response) && response.action === "accept",
    ) ?? [];
  if (key === undefined) return;
  const { parts, principal, response } = exchange;
  await parts.connections.awaitConnection(
    principal,
    key.slice(KEY_PREFIX.length),
    DEFAULT_WAIT_MS,
    closedSignal(response),
  );
}

/** `undefined` unless the client can open the link and has not been offered it yet. The older revision throws it. */
export function elicitConnection(refusal: Refusal, { era, client, params }: Asker): InputRequiredResult | undefined {
  const { credential, connect_url: url } = refusal.details.metadata ?? {};
  if (refusal.reason !== "connection_required" || !url || !client.url) return undefined;
  const key = KEY_PREFIX + credential;
  const elicitation = { mode: "url", message: `Connect your own account at ${credential}.`, url } as const;
  if (era === "legacy")
    throw new UrlElicitationRequiredError(
      [{ ...elicitation, elicitationId: refusal.requestId ?? key }],
      refusal.message,
    );
  if (isJsonObject(params.inputResponses) && key in params.inputResponses) return undefined;
  const request = { method: "elicitation/create", params: elicitation };
  return { resultType: "input_required", inputRequests: { [key]: request } as InputRequiredResult["inputRequests"] };
}
