import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startEtcd } from "../support/etcd.js";
import { freePort } from "../support/ports.js";
import { startPostgres } from "../support/postgres.js";
import { type Agent, clusterConfig, startReach, type TestReach } from "../support/reach.js";
import { type ServerProcess, startServerProcess } from "../support/server-process.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { ENDPOINTS } from "./workload.js";

export interface NetworkOptions {
  stores: "embedded" | "cluster";
  calls: number;
  seed: number;
  /** How many calls each caller has on their way at once. */
  workers: number;
  serverEnv?: Record<string, string>;
}

/** One thing that can go wrong, and be put right. A target has one fault at a time. */
export interface Fault {
  kind: string;
  target: string;
  inflict(forMs: number): Promise<void>;
}

type Stoppable = { stop(): Promise<void> };

/** The processes of one run, with a proxy on every connection between them. */
export class Network {
  readonly faults: Fault[] = [];
  readonly replicas: TestReach[] = [];
  readonly #programs = new Map<string, ServerProcess>();
  readonly #callers: ServerProcess[] = [];
  readonly #started: Stoppable[] = [];

  constructor(
    private readonly folder: string,
    private readonly options: NetworkOptions,
  ) {}

  get operator(): Agent {
    return (this.replicas[0] as TestReach).operator;
  }

  async start(): Promise<void> {
    const { calls, seed, workers } = this.options;
    await this.#startReplicas();
    const reach = this.replicas[0] as TestReach;
    const urlsFor = (client: string): Promise<string[]> =>
      Promise.all(
        this.replicas.map(async ({ port }, at) => `http://${await this.#link(`${client} to replica-${at}`, port)}`),
      );

    const port = await freePort();
    const toolHost = await this.#link("replicas to tool", port);
    await this.operator.apply(
      ENDPOINTS.map((form) => ({ ...form, endpoint: { type: "http", url: `http://${toolHost}/${form.name}` } })),
    );
    const { token } = await reach.agent("worker", { provide: ["agent.*"] });
    const providerUrls = await urlsFor("provider");
    await Promise.all([
      // It is never killed: a tool that dies after its 202 leaves the call running until it expires.
      this.#run("tool", "tool", { port }),
      ...[providerUrls[0], providerUrls.at(-1)].map(async (url, at) =>
        this.#mortal(
          "kill -9 a provider",
          `provider-${at}`,
          await this.#run("provider", `provider-${at}`, { url, token }),
        ),
      ),
    ]);
    const urls = await urlsFor("caller");
    const gate = join(this.folder, "gate");
    this.allow(0);
    await Promise.all(
      [Math.ceil(calls / 2), Math.floor(calls / 2)].map(async (share, at) => {
        const name = `caller-${at}`;
        const { token } = await reach.agent(name, { scopes: ["agent.*", "tool.*"] });
        const caller = await this.#run("caller", name, { name, urls, token, seed, workers, calls: share, gate });
        this.#callers.push(caller);
        this.#mortal("kill -9 a caller", name, caller);
      }),
    );
  }

  /** Lets the callers go on until they have made this many calls. */
  allow(calls: number): void {
    writeFileSync(join(this.folder, "gate"), String(Math.ceil(calls / 2)));
  }

  /** How many calls the callers have had acknowledged. */
  acknowledged(): number {
    const counts = this.#callers.map((caller) => [
      ...caller
        .output()
        .slice(-2000)
        .matchAll(/acknowledged (\d+)\n/g),
    ]);
    return counts.reduce((sum, found) => sum + Number(found.at(-1)?.[1] ?? 0), 0);
  }

  /** Ends every process, and leaves its output beside the history. */
  async stop(): Promise<void> {
    for (const part of this.#started.toReversed()) await part.stop();
    for (const [name, program] of this.#programs) writeFileSync(join(this.folder, `${name}.log`), program.output());
  }

  async #startReplicas(): Promise<void> {
    const config = { limits: { queued_calls: 2000 }, shutdown: { grace_seconds: 1 } };
    const configs = this.options.stores === "cluster" ? await this.#startStores() : [{}];
    await Promise.all(
      configs.map(async (stores, at) => {
        const env = this.options.serverEnv;
        const replica = this.#own(await startReach({ config: { ...config, ...stores }, env, embedded: true }));
        const target = `replica-${at}`;
        this.replicas[at] = replica;
        this.#programs.set(target, replica);
        this.#mortal("kill -9 a replica", target, replica);
        this.faults.push({ kind: "restart a replica", target, inflict: () => replica.restart() });
      }),
    );
  }

  /** Gives each replica's configuration. */
  async #startStores(): Promise<object[]> {
    const [etcd, postgres] = [this.#own(await startEtcd()), this.#own(await startPostgres())];
    for (const [target, store] of Object.entries({ etcd, postgres })) this.#mortal(`crash ${target}`, target, store);
    const shared = await clusterConfig(etcd.url, postgres.url);
    return Promise.all(
      [0, 1].map(async (at) => {
        const url = new URL(shared.postgres.url);
        url.host = await this.#link(`replica-${at} to postgres`, postgres.port);
        const urls = [`http://${await this.#link(`replica-${at} to etcd`, etcd.port)}`];
        return { ...shared, etcd: { ...shared.etcd, urls }, postgres: { url: url.href } };
      }),
    );
  }

  async #run(program: string, name: string, settings: object): Promise<ServerProcess> {
    const path = fileURLToPath(new URL(`programs/${program}.ts`, import.meta.url));
    const file = join(this.folder, `${name}.jsonl`);
    const args = ["--import", import.meta.resolve("tsx"), path, JSON.stringify({ ...settings, file })];
    const started = this.#own(await startServerProcess({ args, env: process.env, ready: /ready\n/ }));
    this.#programs.set(name, started);
    return started;
  }

  #mortal(kind: string, target: string, part: Pick<ServerProcess, "kill" | "restart">): void {
    async function inflict(): Promise<void> {
      await part.kill();
      await part.restart();
    }
    this.faults.push({ kind, target, inflict });
  }

  /** Gives the `host:port` to connect to. */
  async #link(target: string, port: number): Promise<string> {
    const proxy = this.#own(await startTcpProxy(port));
    const ways = { drop: proxy.cut, stall: proxy.stall, "stall replies": () => proxy.stall("replies") };
    for (const [kind, begin] of Object.entries(ways)) {
      async function inflict(forMs: number): Promise<void> {
        begin();
        await sleep(kind === "drop" ? forMs / 4 : forMs);
        // The request has been acted on, and its answer is lost.
        if (kind === "stall replies") proxy.cut();
        proxy.heal();
      }
      this.faults.push({ kind, target, inflict });
    }
    return `127.0.0.1:${proxy.port}`;
  }

  #own<Part extends Stoppable>(part: Part): Part {
    this.#started.push(part);
    return part;
  }
}
