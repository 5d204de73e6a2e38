import type { Client } from "@modelcontextprotocol/client";
import { createHttpClient } from "../../adapters/http/client.js";
import { Session } from "../../adapters/mcp/session.js";
import { createNetwork } from "../../adapters/network.js";
import type { NotSent } from "../../adapters/outcomes.js";
import type { Secret } from "../../adapters/secret.js";
import { messageOf } from "../../base/errors.js";
import { secretOf } from "../client-files/remote-secret.js";
import { ANY_HOST, guard } from "../local-http.js";
import type { StdioCommand, WatchedServer } from "./stdio-types.js";

const MAX_PAGE_BYTES = 4 * 1024 * 1024;
/**
 * How often a server with a URL is asked for its lists. It need not announce changes, and nothing else would show that
 * it has gone.
 */
const LIST_EVERY_MS = 60_000;
const OLDER_TRANSPORT_STATUSES = [400, 404, 405];

/** Link's own session with an MCP server that has a URL, in which it reads the lists. Each caller's calls get another. */
export class RemoteServer implements WatchedServer {
  readonly client: Promise<Client>;
  readonly listeners = new Set<() => void>();
  hasEnded = false;
  httpTransport: StdioCommand["transport"];
  private readonly http = createHttpClient(createNetwork({ guard }));
  private readonly timer = setInterval(() => this.tell(), LIST_EVERY_MS).unref();
  private readonly secret: Secret;
  private session: Session | undefined;

  constructor(private readonly command: StdioCommand) {
    this.secret = secretOf(command);
    this.client = this.connect();
    this.client.catch(() => {
      this.hasEnded = true;
    });
  }

  why(): string {
    return "its connection closed";
  }

  describe(error: unknown): string {
    return this.secret.redact(messageOf(error));
  }

  async close(): Promise<void> {
    this.hasEnded = true;
    clearInterval(this.timer);
    await this.session?.close().finally(() => this.http.close());
  }

  private async connect(): Promise<Client> {
    let refused = await this.open(this.command.transport);
    // Clients try the other transport as well, so a file need not name the right one.
    if (OLDER_TRANSPORT_STATUSES.includes(this.session?.refusedWith ?? 0) && !this.hasEnded) {
      await this.session?.close();
      const again = await this.open(this.httpTransport ? undefined : "sse");
      if (!again || again.reason === "provider_unauthorized") refused = again;
    }
    if (refused?.reason === "provider_unauthorized") {
      throw new Error(
        "it answered 401. Link cannot sign in, so give it a valid key in headers, or use `reach import mcp URL`",
      );
    }
    if (refused) throw new Error(refused.message);
    const { client } = this.session as Session;
    client.fallbackNotificationHandler = async ({ method }) => {
      if (method.endsWith("/list_changed")) this.tell();
    };
    const { onclose } = client;
    client.onclose = () => {
      onclose?.();
      this.hasEnded = true;
      this.tell();
    };
    return client;
  }

  private open(transport: StdioCommand["transport"]): Promise<NotSent | undefined> {
    const target = { url: this.command.url as string, hosts: ANY_HOST, headers: {}, maxBytes: MAX_PAGE_BYTES };
    this.httpTransport = transport;
    this.session = new Session(this.http, { ...target, secret: this.secret, transport });
    return this.session.opened;
  }

  private tell(): void {
    for (const listener of this.listeners) listener();
  }
}
