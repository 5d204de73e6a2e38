import { messageOf } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { listMcpServer } from "../../declarations/importers/mcp.js";
import type { McpFeature } from "../../declarations/mcp-features.js";
import type { AdaptersOptions } from "../adapters.js";
import { fixedHeaders } from "../call-headers.js";
import { createHttpClient } from "../http/client.js";
import { createNetwork } from "../network.js";
import { NO_SECRET, redactJson } from "../secret.js";
import { until } from "../signals.js";
import { digestLists, type ListDigests } from "./list-digests.js";
import { Session } from "./session.js";

export interface RemoteServer {
  endpoint: { url: string; headers?: Record<string, string>; credential?: string };
  tenant: string;
  /** The agent whose offers these are. */
  agent: string;
  hosts: string[];
  /** Whose connection to use, if the credential is personal. */
  identity?: string;
  /** Those whose lists are to be digested. */
  features?: McpFeature[];
}

const MAX_PAGE_BYTES = 4 * 1024 * 1024;

/** An MCP server's whole `tools/list`, for `importMcpTools`. Rejects with a message that holds no credential. */
export async function listRemoteTools(
  options: Omit<AdaptersOptions, "extra">,
  { endpoint, tenant, agent, hosts, identity, features = [] }: RemoteServer,
  signal: AbortSignal,
): Promise<{ tools: Json[]; digests: ListDigests }> {
  const { url, credential: name } = endpoint;
  const http = createHttpClient(createNetwork(options));
  let secret = NO_SECRET;
  let session: Session | undefined;
  try {
    if (name !== undefined)
      secret = await until(signal, options.credentials.open({ name, tenant, agent, url, identity }, http));
    session = new Session(http, {
      url,
      hosts,
      headers: fixedHeaders(endpoint.headers),
      secret,
      maxBytes: MAX_PAGE_BYTES,
    });
    const refused = await until(signal, session.opened);
    if (refused) throw new Error(refused.message);
    const { tools } = JSON.parse(redactJson(JSON.stringify(await listMcpServer(session.client, signal)), secret));
    return { tools, digests: await digestLists(session.client, signal, features) };
  } catch (error) {
    throw new Error(`Could not list the tools of ${new URL(url).origin}: ${secret.redact(messageOf(error))}`);
  } finally {
    await session?.close();
    await http.close();
  }
}
