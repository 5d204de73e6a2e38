import type { Daemon } from "../support/daemon.js";
import { startPostgres } from "../support/postgres.js";
import { startStandby } from "../support/standby.js";

/** A primary with a synchronous standby. `kill` and `restart` act on whichever is the primary. */
export interface PostgresPair extends Daemon {
  port(): number;
  url(): string;
  /** Crashes the primary for good, promotes the standby, and gives that one a standby of its own. */
  failOver(): Promise<void>;
}

export async function startPostgresPair(): Promise<PostgresPair> {
  let primary: Daemon & { port: number; url: string } = await startPostgres();
  let standby = await startStandby(primary, { synchronous: true });
  return {
    port: () => primary.port,
    url: () => primary.url,
    kill: () => primary.kill(),
    async restart() {
      await primary.restart();
      // After a crash, the primary shows the commits that were still waiting for the standby.
      await standby.caughtUp();
    },
    async failOver() {
      await primary.stop();
      // The address moves first, so that replicas also meet a server that cannot write yet.
      primary = standby;
      await standby.promote();
      standby = await startStandby(primary, { synchronous: true });
    },
    async stop() {
      await Promise.all([primary.stop(), standby.stop()]);
    },
  };
}
