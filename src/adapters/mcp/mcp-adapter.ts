import { MCP_FEATURES } from "../../declarations/mcp-features.js";
import type { McpEndpoint } from "../../declarations/types.js";
import type { Delivery, DeliveryControl, Outcome } from "../adapter.js";
import { allHeaders, fixedHeaders } from "../call-headers.js";
import type { HttpClient } from "../http/client.js";
import { type Held, IdleCache } from "../idle-cache.js";
import { cancelUnconfirmed, connectionLost, neverLeft, timedOut } from "../outcomes.js";
import type { RemoteAdapter } from "../remote-adapter.js";
import { NO_SECRET } from "../secret.js";
import { onAbort, until, withStop } from "../signals.js";
import { CALL_HEADER, type CallWatch, Session } from "./session.js";
import { callTool } from "./tool-call.js";

const SESSION_LOST = "session_lost";
/** The protocol says 404, and servers also use the others. */
const LOST_SESSION_STATUSES = [400, 404, 410, 422];

/** MCP over Streamable HTTP. A server may keep state in a session, so no two callers share one. */
export function createMcpAdapter(
  http: HttpClient,
  onListChanged?: (tenant: string, caller: string, feature: string) => void,
): RemoteAdapter<McpEndpoint> {
  const sessions = new IdleCache<Session>((session) => session.close());
  return {
    deliver: (endpoint, delivery, control, secret) =>
      withStop(control, async (stop) => {
        const { hosts, tenant, caller, maxResultBytes: maxBytes } = delivery;
        const target = {
          url: endpoint.url as string,
          hosts,
          headers: fixedHeaders(endpoint.headers),
          secret,
          maxBytes,
          transport: endpoint.transport,
        };
        const key = JSON.stringify([target, tenant, caller]);
        const open = (): Session => {
          const session = new Session(http, target);
          for (const feature of MCP_FEATURES) {
            const tell = (): void => onListChanged?.(tenant, caller, feature);
            session.client.setNotificationHandler(`notifications/${feature}/list_changed`, tell);
          }
          return session;
        };
        const attempt = async (): Promise<Outcome> => {
          const held = sessions.hold(key, open, (session) => !session.isBroken);
          return callIn(held, endpoint.tool, delivery, control, stop).finally(held.release);
        };
        const outcome = await attempt();
        // A server that has restarted rejects the old session without reading the request, and the protocol says to
        // open a new one.
        return outcome.kind === "not_sent" && outcome.reason === SESSION_LOST ? attempt() : outcome;
      }),
    close: () => sessions.close(),
  };
}

async function callIn(
  held: Held<Session>,
  tool: string,
  delivery: Delivery,
  control: DeliveryControl,
  stop: AbortSignal,
): Promise<Outcome> {
  const session = held.value;
  const refused = await until(stop, session.opened).catch((error) => neverLeft(error, control));
  if (refused) return refused;

  const headers = allHeaders({}, NO_SECRET, delivery);
  const id = headers[CALL_HEADER] as string;
  const giveUp = new AbortController();
  const unlisten = onAbort(stop, () => giveUp.abort("the caller gave up"));
  // A stream also ends just after its answer, which the SDK is still reading then.
  const requestIds = new Set();
  const watch: CallWatch = {
    requestIds,
    signal: giveUp.signal,
    ended: () => setImmediate(() => giveUp.abort("the stream ended")),
  };
  session.calls.set(id, watch);
  try {
    return await callTool(session.client, tool, delivery, control, { signal: giveUp.signal, headers, requestIds });
  } catch (error) {
    if (!watch.sent) {
      // A request that is still connecting must not be written later.
      giveUp.abort();
      return (!stop.aborted && watch.failure) || neverLeft(error, control);
    }
    const { status, failure } = watch;
    // The next call's handshake finds out where the server has moved.
    if (failure?.reason === "redirect") held.retire();
    if (status !== undefined && LOST_SESSION_STATUSES.includes(status)) {
      // The tool itself may have given this answer after having its effect. If a request for a list gets exactly the
      // same answer, it came from the server and not from the tool.
      const probed = await session.probe(`${id}.probe`, stop);
      if (probed.status !== undefined) held.retire();
      if (probed.status === status && probed.failure?.message === failure?.message) {
        const message = `The MCP server does not keep the session it opened. ${failure?.message}`;
        return { kind: "not_sent", reason: SESSION_LOST, message };
      }
    }
    if (failure?.kind === "failed") return failure;
    if (stop.aborted) return control.deadline.aborted ? timedOut(true) : cancelUnconfirmed();
    return failure?.kind === "unknown" ? failure : connectionLost(error);
  } finally {
    unlisten();
    session.calls.delete(id);
  }
}
