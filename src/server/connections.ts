import { Connections, type ConnectionsParts } from "../access/connections/connections.js";
import { createHttpClient } from "../adapters/http/client.js";
import { createNetwork } from "../adapters/network.js";
import type { CloseLater } from "./closers.js";

export function openConnections(
  parts: Omit<ConnectionsParts, "http">,
  network: Parameters<typeof createNetwork>[0],
  closeLater: CloseLater,
): Connections {
  const http = createHttpClient(createNetwork(network));
  closeLater(() => http.close());
  const connections = new Connections({ ...parts, http });
  closeLater(() => connections.renewer.settled());
  return connections;
}
