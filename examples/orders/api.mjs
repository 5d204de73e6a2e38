// The API that openapi.yaml describes. It prints each change that it makes.
import { createServer } from "node:http";

const open = new Set(["A-17", "A-18"]);

createServer((request, response) => {
  const [, , id, action] = request.url.split("/");
  if (action) console.log(`${action} ${id}`);
  // A refund is paid and its answer is lost, as in a crash.
  if (action === "refund") return response.destroy();
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify(action === "cancel" ? { cancelled: open.delete(id) } : { open: [...open] }));
}).listen(9100, "127.0.0.1", () => console.log("The orders API listens on port 9100."));
