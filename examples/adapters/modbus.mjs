// An adapter for a binary TCP protocol: reads holding registers from a Modbus TCP device, such as a meter.
import { connect } from "node:net";

const READ_REGISTERS = 3;
const HEADER_BYTES = 6;

/** Link calls this with the endpoint's `options`. */
export default function create({ host, port, unit = 1 }) {
  return {
    deliver: ({ params }, { deadline }) =>
      new Promise((resolve) => {
        const request = Buffer.from([0, 1, 0, 0, 0, 6, unit, READ_REGISTERS, 0, 0, 0, 0]);
        request.writeUInt16BE(params.address, 8);
        request.writeUInt16BE(params.count, 10);

        let sent = false;
        let reply = Buffer.alloc(0);
        const socket = connect({ host, port, signal: deadline }, () => {
          sent = true;
          socket.write(request);
        });
        socket.on("data", (chunk) => {
          reply = Buffer.concat([reply, chunk]);
          if (reply.length < HEADER_BYTES || reply.length < HEADER_BYTES + reply.readUInt16BE(4)) return;
          resolve(outcomeOf(reply, params.count));
          socket.destroy();
        });
        // Say `not_sent` only when that is certain: Reach may then send the call elsewhere.
        const broken = (message) =>
          resolve(
            sent
              ? { kind: "unknown", reason: "connection_lost", message }
              : { kind: "not_sent", reason: "unreachable", message },
          );
        socket.on("error", (error) => broken(error.message));
        socket.on("close", () => broken("The device closed the connection."));
      }),
  };
}

function outcomeOf(reply, count) {
  if (reply[7] !== READ_REGISTERS) {
    return { kind: "failed", reason: "provider_error", message: `The device answered with exception ${reply[8]}.` };
  }
  if (reply.length !== 9 + 2 * count) {
    return { kind: "failed", reason: "invalid_result", message: `The device did not send ${count} registers.` };
  }
  const registers = Array.from({ length: count }, (_, at) => reply.readUInt16BE(9 + 2 * at));
  return { kind: "success", content: { registers } };
}
