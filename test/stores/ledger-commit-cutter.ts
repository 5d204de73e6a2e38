import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";

/** A proxy to PostgreSQL that loses the answer to a chosen commit. */
export interface CommitCutter {
  url: string;
  /**
   * The next transaction that sends `mark` is committed, but its connection is cut before it hears so. The `refusals`
   * new connections after that are cut too, as in a failover.
   */
  cutAfter(mark: string, refusals?: number): void;
  /** Whether it still has connections to cut. */
  isDown(): boolean;
  stop(): void;
}

export async function startCommitCutter(postgresUrl: string): Promise<CommitCutter> {
  const url = new URL(postgresUrl);
  const port = Number(url.port);
  let plan: { mark: string; refusals: number } | undefined;
  let toRefuse = 0;
  const listener = createServer({ noDelay: true }, (client) => {
    if (toRefuse-- > 0) return void client.destroy();
    const server = connect({ port, host: url.hostname, noDelay: true });
    let committing = false;
    client.on("data", (chunk) => {
      committing ||= plan !== undefined && chunk.includes("begin_write") && chunk.includes(plan.mark);
      server.write(chunk);
    });
    server.on("data", (chunk) => {
      if (!committing) return void client.write(chunk);
      toRefuse = plan?.refusals ?? 0;
      plan = undefined;
      client.destroy();
    });
    client.on("error", () => {}).on("close", () => server.destroy());
    server.on("error", () => {}).on("close", () => client.destroy());
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  url.port = `${(listener.address() as AddressInfo).port}`;
  return {
    url: url.href,
    cutAfter(mark, refusals = 0) {
      plan = { mark, refusals };
    },
    isDown: () => toRefuse > 0,
    stop: () => void listener.close(),
  };
}
