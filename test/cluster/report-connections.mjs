// Preloaded into a server, so that a test learns of every connection that it opens.
import { Socket } from "node:net";

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [target] = args.flat();
  process.stderr.write(`connecting to ${target.host}:${target.port}\n`);
  return connect.apply(this, args);
};
