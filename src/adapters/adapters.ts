import { messageOf, Refusal } from "../base/errors.js";
import type { Endpoint } from "../declarations/types.js";
import type { Adapter, Delivery, DeliveryControl, Outcome } from "./adapter.js";
import type { AddressGuard } from "./address-guard.js";
import type { Credentials } from "./credentials.js";
import { createHttpClient } from "./http/client.js";
import { createHttpAdapter } from "./http/http-adapter.js";
import { lazyAdapter } from "./lazy-adapter.js";
import { createNetwork } from "./network.js";
import { misconfigured, notSent, timedOut } from "./outcomes.js";
import type { RemoteAdapter } from "./remote-adapter.js";
import { NO_SECRET, redactOutcome, redactQuestion, type Secret } from "./secret.js";
import { until } from "./signals.js";

export interface AdaptersOptions {
  guard: AddressGuard;
  credentials: Credentials;
  /** PEM certificates to trust besides the usual authorities. */
  ca?: string;
  /** Adapters for the types that only some programs serve. One for `mcp` gets the endpoints with no URL. */
  extra?: Partial<Record<Endpoint["type"], Adapter>>;
  /** Told when an MCP server says, in one caller's session, that its resources or its prompts have changed. */
  onListChanged?(tenant: string, caller: string, feature: string): void;
}

const MAX_MESSAGE_LENGTH = 2000;

/** One adapter for every type of endpoint. It never rejects, and closes the `extra` adapters with its own. */
export function createAdapters({
  guard,
  credentials,
  ca,
  extra = {},
  onListChanged,
}: AdaptersOptions): Required<Adapter> {
  const network = createNetwork({ guard, ca });
  const http = createHttpClient(network);
  const httpAdapter = createHttpAdapter(http);
  const remote: Partial<Record<Endpoint["type"], RemoteAdapter>> = {
    http: httpAdapter,
    agent: httpAdapter,
    grpc: lazyAdapter(async () => (await import("./grpc/grpc-adapter.js")).createGrpcAdapter(network)),
    websocket: lazyAdapter(async () => (await import("./websocket-adapter.js")).createWebSocketAdapter(network)),
    mcp: lazyAdapter(async () => (await import("./mcp/mcp-adapter.js")).createMcpAdapter(http, onListChanged)),
    a2a: lazyAdapter(async () => (await import("./a2a/a2a-adapter.js")).createA2aAdapter(http)),
  };

  function deliver(endpoint: Endpoint, delivery: Delivery, control: DeliveryControl): Outcome | Promise<Outcome> {
    const url = "url" in endpoint ? endpoint.url : undefined;
    const adapter = remote[endpoint.type];
    if (!adapter || url === undefined) {
      const local = extra[endpoint.type];
      if (local) return local.deliver(endpoint, delivery, control);
      return misconfigured(`This program does not serve such a ${endpoint.type} endpoint; local ones need reach link.`);
    }
    const name = "credential" in endpoint ? endpoint.credential : undefined;
    if (name === undefined) return adapter.deliver(endpoint, delivery, control, NO_SECRET);
    const { tenant, provider: agent, identity } = delivery;
    const opening = credentials.open({ name, tenant, agent, url, identity }, http);
    return until(control.deadline, opening).then(
      (secret) => deliverWithSecret(adapter, endpoint, delivery, control, secret),
      (error): Outcome => {
        if (control.deadline.aborted) return timedOut(false);
        if (error instanceof Refusal) return notSent(error);
        const message = `The credential "${name}" is not available: ${messageOf(error)}`;
        return { kind: "not_sent", reason: "credential_unavailable", message };
      },
    );
  }

  return {
    async deliver(endpoint, delivery, control) {
      try {
        return shortened(await deliver(endpoint, delivery, control));
      } catch (error) {
        return shortened(crashed(error));
      }
    },
    async check(endpoint, question, deadline) {
      if (endpoint.type !== "a2a")
        return (
          extra[endpoint.type]?.check?.(endpoint, question, deadline) ?? { kind: "none", why: "It keeps no record." }
        );
      const { checkTask } = await import("./a2a/check-task.js");
      return checkTask({ http, credentials }, endpoint, question, deadline);
    },
    async close() {
      await Promise.allSettled([...Object.values(remote), ...Object.values(extra)].map((it) => it.close()));
      // It is closed last, because the other adapters use it to end their sessions.
      await http.close();
    },
  };
}

async function deliverWithSecret(
  adapter: RemoteAdapter,
  endpoint: Endpoint,
  delivery: Delivery,
  control: DeliveryControl,
  secret: Secret,
): Promise<Outcome> {
  const { ask } = control;
  const discreet: DeliveryControl = {
    deadline: control.deadline,
    get cancel() {
      return control.cancel;
    },
    progress: (update) => control.progress({ ...update, message: update.message && secret.redact(update.message) }),
    ask: ask && ((question, withdrawn) => ask(redactQuestion(question, secret), withdrawn)),
  };
  const outcome = await adapter.deliver(endpoint, delivery, discreet, secret).catch(crashed);
  if ("reason" in outcome && outcome.reason === "provider_unauthorized") {
    const advice = await secret.rejected?.();
    if (advice) outcome.message += ` ${advice}`;
  }
  return redactOutcome(outcome, secret);
}

function crashed(error: unknown): Outcome {
  return { kind: "unknown", reason: "adapter_error", message: `The adapter failed: ${messageOf(error)}` };
}

/** A message may be shortened only here, after redaction, because half of a secret would not be recognised. */
function shortened(outcome: Outcome): Outcome {
  if (!("message" in outcome) || outcome.message.length <= MAX_MESSAGE_LENGTH) return outcome;
  return { ...outcome, message: `${outcome.message.slice(0, MAX_MESSAGE_LENGTH).replace(/[\ud800-\udbff]$/, "")}…` };
}
