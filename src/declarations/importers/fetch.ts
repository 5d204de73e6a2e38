import { setTimeout } from "node:timers/promises";
import { messageOf, UserError } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { listMcpServer, MCP_CLIENT_CAPABILITIES } from "./mcp.js";

// For URLs that a person typed on the command line. The server reaches endpoints through its adapters instead.

type HeaderValues = Record<string, string>;

const TIMEOUT_MS = 60_000;
const MOST_REDIRECTS = 5;
const MOST_BYTES = 64 * 1024 * 1024;

/** A fetch that stays on the origin of `url`, so that the user's headers reach nobody else. */
export async function createFetch(url: string, headers: HeaderValues): Promise<typeof globalThis.fetch> {
  const { fetch } = await import("../../base/undici.js");
  const dispatcher = (await import("../../base/outbound/dispatcher.js")).createDispatcher();
  const { origin } = new URL(url);
  const deadline = AbortSignal.timeout(TIMEOUT_MS);
  return async (input, init) => {
    const all = new Headers(init?.headers);
    for (const [name, value] of Object.entries(headers)) all.set(name, value);
    const signal = init?.signal ?? deadline;
    let target = new URL(input instanceof Request ? input.url : input);
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      if (target.origin !== origin) {
        throw new UserError(
          `it redirects to another origin; if you trust it, import from ${target.origin}${target.pathname}`,
        );
      }
      const sent = { ...(init as object), headers: [...all], signal, dispatcher };
      const response = (await fetch(target, { ...sent, redirect: "manual" })) as Response;
      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location) return limited(response);
      await response.body?.cancel();
      target = new URL(location, target);
    }
    throw new UserError(`it redirects more than ${MOST_REDIRECTS} times`);
  };
}

function limited(response: Response): Response {
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MOST_BYTES) throw new UserError(`its answer is larger than ${MOST_BYTES / 1024 / 1024} MiB`);
      controller.enqueue(chunk);
    },
  });
  return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
}

export async function explained<T>(url: string, work: () => Promise<T>): Promise<T> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed) throw new UserError(`${url} is not a valid URL`);
  if (parsed.username || parsed.password) throw new UserError("Send a password with --header, not in the URL.");
  try {
    return await work();
  } catch (error) {
    let cause = error;
    while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
    const said = (messageOf(cause) || (cause as NodeJS.ErrnoException).code || "").replace(/\s+/g, " ").slice(0, 300);
    throw new UserError(`Cannot import from ${parsed.origin}${parsed.pathname}: ${said}`, { cause: error });
  }
}

export function fetchDocument(url: string, headers: HeaderValues): Promise<Uint8Array> {
  return explained(url, async () => {
    const response = await (await createFetch(url, headers))(url);
    if (response.ok) return new Uint8Array(await response.arrayBuffer());
    await response.body?.cancel();
    const advice = [401, 403].includes(response.status) ? "; send a credential with --header" : "";
    throw new UserError(`it answered ${response.status}${advice}`);
  });
}

export function fetchMcpTools(url: string, headers: HeaderValues): Promise<Json> {
  return explained(url, async () => {
    const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
    const client = new Client(
      { name: "agent-reach", version: "1" },
      { versionNegotiation: { mode: "auto" }, capabilities: MCP_CLIENT_CAPABILITIES },
    );
    const transport = new StreamableHTTPClientTransport(new URL(url), { fetch: await createFetch(url, headers) });
    try {
      await client.connect(transport, { timeout: TIMEOUT_MS });
      const tools = await listMcpServer(client, AbortSignal.timeout(TIMEOUT_MS));
      // Ending the session is only polite. If it fails, the server's answer is still good.
      await Promise.race([transport.terminateSession().catch(() => {}), setTimeout(1000, undefined, { ref: false })]);
      return tools;
    } finally {
      await client.close();
    }
  });
}
