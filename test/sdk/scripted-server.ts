import { once } from "node:events";
import { createServer } from "node:http";
import { Code, ConnectError, type ConnectRouter } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { onTestFinished } from "vitest";
import { type Reason, RefusalSchema } from "../../gen/reach/v1/errors_pb.js";
import { freePort } from "../support/ports.js";

/** A server that answers as the test says, for faults that the real one cannot be made to show on demand. */
export async function scriptedServer(routes: (router: ConnectRouter) => void) {
  const port = await freePort();
  const server = createServer(connectNodeAdapter({ routes })).listen(port, "127.0.0.1");
  await once(server, "listening");
  const cut = () => server.closeAllConnections();
  onTestFinished(() => {
    server.close();
    cut();
  });
  return { url: `http://127.0.0.1:${port}`, cut, server };
}

export function refusal(reason: Reason, code = Code.Unavailable) {
  return new ConnectError("scripted", code, undefined, [{ desc: RefusalSchema, value: { reason } }]);
}

export const quiet = { info() {}, warn() {} };
