import { AgentCard } from "@a2a-js/sdk";
import type { Principal } from "../../access/principal.js";
import { VERSION } from "../../base/version.js";
import { mayCall } from "../../registry/catalogue.js";
import type { A2aExchange } from "./exchange.js";

/** No capability can have this name. */
export const ROUTING_SKILL = "reach/route";

const ROUTING = {
  id: ROUTING_SKILL,
  name: "Route by intent",
  description: "Say what you need as text, with any params as a data part. Reach finds the capability and calls it.",
  tags: ["routing"],
};

/** Without a principal it names no capability; with one, each that the agent may call is a skill. */
export function cardOf({ parts, request }: Pick<A2aExchange, "parts" | "request">, principal?: Principal): AgentCard {
  const skills = (principal ? parts.catalogue.list(principal.tenant) : [])
    .filter((one) => principal && !one.record.disabled && mayCall(principal, one))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ record: { spec } }) => ({
      id: spec.name,
      name: spec.title ?? spec.name,
      description: spec.description,
      tags: spec.tags.length > 0 ? spec.tags : [spec.domain ?? "capability"],
      examples: spec.exampleQueries,
    }));
  const url = `${parts.publicUrl(request)}/a2a`;
  const modes = ["text/plain", "application/json"];
  return AgentCard.fromJSON({
    name: "Agent-Reach",
    description: "Finds the tool or agent for a request, calls it and keeps a receipt.",
    version: VERSION,
    supportedInterfaces: ["1.0", "0.3"].map((protocolVersion) => ({
      url,
      protocolBinding: "JSONRPC",
      protocolVersion,
    })),
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    securitySchemes: { token: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { token: { list: [] } } }],
    defaultInputModes: modes,
    defaultOutputModes: modes,
    skills: [ROUTING, ...skills],
  });
}
