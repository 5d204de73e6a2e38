import type { ServerResponse } from "node:http";
import { stringifyJson } from "../../base/json.js";
import { type HttpResponse, send } from "../http.js";
import { openEventStream } from "../json-rpc.js";

const HEARTBEAT_MS = 15_000;

/** The reply to one request: plain JSON, unless other messages have to go before it. */
export class Reply {
  #stream: ServerResponse | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly response: HttpResponse) {}

  /** Sends a notification or a request ahead of the reply. */
  tell(message: object): void {
    if (!this.#stream) {
      this.#stream = openEventStream(this.response);
      this.#heartbeat = setInterval(() => this.#stream?.write(": alive\n\n"), HEARTBEAT_MS).unref();
    }
    this.#stream.write(`event: message\ndata: ${printLine({ jsonrpc: "2.0", ...message })}\n\n`);
  }

  end(message: object): void {
    if (this.#stream) {
      this.tell(message);
      clearInterval(this.#heartbeat);
      this.#stream.end();
    } else send(this.response, 200, stringifyJson({ jsonrpc: "2.0", ...message }));
  }
}

/** A result is kept as the text that its provider wrote, in which a line break can only be white space. */
function printLine(message: object): string {
  return stringifyJson(message).replace(/[\r\n]/g, " ");
}
