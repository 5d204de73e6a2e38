// Puts distance between two ports on loopback: node delaying-relay.mjs PORT TARGET_PORT ROUND_TRIP_MS
import { connect, createServer } from "node:net";

const [port, target, roundTripMs] = process.argv.slice(2).map(Number);

createServer({ noDelay: true }, (client) => {
  const server = connect({ port: target, host: "127.0.0.1", noDelay: true });
  for (const [from, to] of [
    [client, server],
    [server, client],
  ]) {
    from.on("data", (chunk) => setTimeout(() => to.write(chunk), roundTripMs / 2));
    from.on("error", () => {}).on("close", () => setTimeout(() => to.end(), roundTripMs / 2));
  }
}).listen(port, "127.0.0.1", () => console.log("ready"));
