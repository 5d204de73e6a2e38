// A Restate service that makes the same call to the tool, as a journalled step.
import { createServer } from "node:http2";
import { createRequire } from "node:module";
import { Pool } from "undici";

// Restate's SDK needs this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

const [port, toolUrl, installed] = process.argv.slice(2);
const restate = createRequire(`${installed}/`)("@restatedev/restate-sdk");
const pool = new Pool(toolUrl);
const headers = { "content-type": "application/json" };

const echo = (context, params) =>
  context.run("tool", async () =>
    (await pool.request({ path: "/echo", method: "POST", headers, body: JSON.stringify(params) })).body.json(),
  );
const services = [restate.service({ name: "tool", handlers: { echo } })];
createServer(restate.createEndpointHandler({ services })).listen(Number(port), "127.0.0.1", () => console.log("ready"));
