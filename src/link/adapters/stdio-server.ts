import { type Client, type ClientOptions, ProtocolError } from "@modelcontextprotocol/client";
import { CONNECT_MS, createClient } from "../../adapters/mcp/tool-call.js";
import { EndpointError } from "../../adapters/outcomes.js";
import { messageOf } from "../../base/errors.js";
import type { ProgramSpec } from "./processes.js";
import { StdioTransport } from "./stdio-transport.js";

/** A first start by npx or uvx downloads the server. */
const START_MS = 4 * CONNECT_MS;

/** One run of an MCP server that speaks over its standard input and output. */
export class StdioServer {
  readonly client: Promise<Client>;
  /** Told when its lists change, and when the server ends. */
  readonly listeners = new Set<() => void>();
  hasEnded = false;
  private transport: StdioTransport | undefined;

  constructor(private readonly spec: ProgramSpec) {
    // Some servers exit on any request before `initialize`, so the newer handshake is only the second try.
    this.client = this.connect({ mode: "legacy" })
      .catch((error) => (error instanceof ProtocolError ? this.connect({ mode: "auto" }) : Promise.reject(error)))
      .catch((error) => {
        this.hasEnded = true;
        if (error instanceof EndpointError) throw error;
        throw new Error(
          `the MCP server did not start: ${error instanceof ProtocolError ? error.message : this.why(error)}`,
        );
      });
    this.client.catch(() => {});
  }

  /** If the server has ended, gives its last output, since the SDK says only that the connection closed. */
  why(error: unknown): string {
    return this.transport?.cause ?? messageOf(error);
  }

  async close(): Promise<void> {
    this.hasEnded = true;
    await this.transport?.close();
  }

  private async connect(versionNegotiation: ClientOptions["versionNegotiation"]): Promise<Client> {
    if (this.hasEnded) throw new Error("it was stopped");
    const tell = (): void => {
      for (const listener of this.listeners) listener();
    };
    const onChange = { autoRefresh: false, onChanged: tell };
    const client = createClient({
      versionNegotiation,
      listChanged: { tools: onChange, resources: onChange, prompts: onChange },
    });
    const transport = new StdioTransport(this.spec);
    this.transport = transport;
    try {
      await client.connect(transport, { timeout: START_MS });
    } catch (error) {
      await transport.close();
      throw error;
    }
    client.onclose = () => {
      this.hasEnded = true;
      tell();
    };
    return client;
  }
}
