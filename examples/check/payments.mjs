// An HTTP tool that pays, and can always say whether it did. Run it with DATABASE_URL set; docs/checks.md explains it.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await db.query(`
  create table if not exists payments (id bigserial primary key, payee text not null, cents bigint not null);
  create table if not exists attempts (call_id text, attempt integer, answer json not null,
    primary key (call_id, attempt))`);

/** One statement, so the payment and its record commit together. If a check took the key first, both are undone. */
async function pay({ payee, cents }, headers) {
  const { rows } = await db.query(
    `with paid as (insert into payments (payee, cents) values ($3, $4) returning id)
     insert into attempts
     select $1, $2, json_build_object('status', 'success', 'content', json_build_object('payment', id)) from paid
     returning answer`,
    [headers["idempotency-key"], headers["reach-attempt"], payee, cents],
  );
  return rows[0].answer.content;
}

/** Takes the attempt's key if it is free, so that the attempt can no longer commit. Then the row is the answer. */
async function check({ call_id, attempt }) {
  const key = [call_id, attempt];
  await db.query(`insert into attempts values ($1, $2, '{"status": "never_ran"}') on conflict do nothing`, key);
  const { rows } = await db.query("select answer from attempts where call_id = $1 and attempt = $2", key);
  return rows[0].answer;
}

const server = createServer(async (request, response) => {
  try {
    const answer = await (request.url === "/check" ? check : pay)(await json(request), request.headers);
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
  } catch (error) {
    // Unless the database itself refused, the commit may have happened. A 502 makes Reach ask.
    const isRefused = error instanceof pg.DatabaseError && error.severity === "ERROR";
    response.writeHead(isRefused ? 409 : 502).end(error.message);
  }
}).listen(Number(process.env.PORT ?? 9300), "127.0.0.1", () => console.log(`Listening on ${server.address().port}`));
db.on("error", (error) => console.error(error.message));
