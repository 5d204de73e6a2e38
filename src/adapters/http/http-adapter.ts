import type { JsonObject } from "../../base/json.js";
import type { AgentEndpoint, HttpEndpoint } from "../../declarations/types.js";
import type { Delivery } from "../adapter.js";
import { notSent } from "../outcomes.js";
import type { RemoteAdapter } from "../remote-adapter.js";
import type { HttpClient, HttpRequest } from "./client.js";
import { outcomeOf } from "./reply.js";
import { type Plan, planOf, writeRequest } from "./request.js";

/** Serves `http` and `agent` endpoints. HTTP has no way to ask for a stop, so a cancel is ignored. */
export function createHttpAdapter(http: HttpClient): RemoteAdapter<HttpEndpoint | AgentEndpoint> {
  const plans = new WeakMap<HttpEndpoint | AgentEndpoint, Plan>();
  return {
    async deliver(endpoint, delivery, control, secret) {
      const { hosts, callback, isGoodResult, maxResultBytes: maxBytes } = delivery;
      let request: HttpRequest;
      try {
        let plan = plans.get(endpoint);
        if (!plan) {
          plan = planOf(endpoint);
          plans.set(endpoint, plan);
        }
        const params = endpoint.type === "agent" ? wholeCall(delivery) : delivery.params;
        const { path, headers, body } = writeRequest(plan, params, delivery, secret);
        const signal = control.lightDeadline ?? control.deadline;
        request = { url: endpoint.url, hosts, method: plan.method, path, headers, body, maxBytes, signal };
      } catch (error) {
        return notSent(error);
      }
      const reply = await http.send(request);
      if (reply.kind === "broken") return reply.failure;
      const any = endpoint.type === "http" && (endpoint.response === "any" || request.method === "HEAD");
      const namedHeaders = endpoint.type === "http" ? endpoint.responseHeaders : undefined;
      return outcomeOf(reply, {
        any,
        namedHeaders,
        hasCallback: callback !== undefined,
        maxBytes,
        secret,
        isGoodResult,
      });
    },
    close: async () => {},
  };
}

function wholeCall(delivery: Delivery): JsonObject {
  return {
    call_id: delivery.callId,
    attempt: delivery.attempt,
    request_id: delivery.requestId,
    caller: delivery.caller,
    tenant: delivery.tenant,
    capability: delivery.capability,
    session_id: delivery.sessionId ?? null,
    intent: delivery.intent ?? null,
    params: delivery.params,
    context: delivery.context ?? {},
  };
}
