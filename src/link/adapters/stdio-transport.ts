import { deserializeMessage, type JSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import { towardsSdk } from "../../adapters/sdk-json.js";
import { messageOf } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import { linesOf } from "./lines.js";
import { endProgram, type Program, type ProgramSpec, startProgram } from "./processes.js";

const MAX_MESSAGE_LENGTH = 32 * 1024 * 1024;

/** MCP's stdio transport. The SDK's own rounds long numbers, and leaves a server's descendants running. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server ended, if it did so by itself. */
  cause: string | undefined;
  private isClosing = false;
  private starting: Promise<Program> | undefined;

  constructor(private readonly spec: ProgramSpec) {}

  async start(): Promise<void> {
    this.starting = startProgram(this.spec);
    void this.read(await this.starting);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    (await this.starting)?.child.stdin.write(`${stringifyJson(message)}\n`);
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await this.starting?.then(endProgram, () => {});
  }

  private async read(program: Program): Promise<void> {
    let problem: string | undefined;
    try {
      for await (const line of linesOf(program.child.stdout, MAX_MESSAGE_LENGTH)) this.receive(line);
    } catch (error) {
      problem = messageOf(error);
    }
    program.kill();
    // Its last output may still be in the pipe.
    await Promise.race([program.closed, new Promise((resolve) => setTimeout(resolve, 200).unref())]);
    await endProgram(program);
    const { exitCode, signalCode } = program.child;
    const ending = problem ?? `it exited with ${exitCode ?? signalCode}`;
    if (!this.isClosing) this.cause = `${this.spec.argv[0]}: ${ending}. ${program.stderr()}`.trim();
    this.onclose?.();
  }

  private receive(line: string): void {
    // A message that is past a limit ends the server, as one that is too long does.
    const text = towardsSdk(line);
    let message: JSONRPCMessage;
    try {
      message = deserializeMessage(text);
    } catch {
      // Many servers print a banner or their log here.
      return;
    }
    this.onmessage?.(message);
  }
}
