import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Period } from "../../dist/gen/reach/v1/admin_pb.js";
import { inheritEnvironment } from "../support/environment.js";
import { startEtcd } from "../support/etcd.js";
import { freePort } from "../support/ports.js";
import { type Agent, clusterConfig, startReach, type TestReach } from "../support/reach.js";
import { type ServerProcess, startServerProcess } from "../support/server-process.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startPostgresPair } from "./postgres-pair.js";
import { untilNone } from "./until.js";
import { CHECKED, ENDPOINTS, NEWS, planBudgets, TIMEOUT_MS } from "./workload.js";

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
  targets: string[];
  inflict(forMs: number): Promise<void>;
}

type Stoppable = { stop(): Promise<void> };

export const CALLER_RIGHTS = { scopes: ["agent.*", "tool.*"] };

const REPLICAS = 3;
/** Longer than an attempt's timeout and the two seconds that its holder then has to report. */
const PAST_DEADLINE_MS = TIMEOUT_MS + 2500;
/** A budget that is never reached, and whose use is still counted. */
const AMPLE = { calls: 1_000_000_000, cost: "999999999" };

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
    await Promise.all([this.#bundlePrograms(), this.#startReplicas()]);
    const { token } = await (this.replicas[0] as TestReach).agent("worker", { provide: ["agent.*"] });
    await this.#startProviders(token);
    await this.#startCallers(token);
  }

  /** Lets the callers go on until they have made this many calls. */
  allow(calls: number): void {
    writeFileSync(join(this.folder, "gate"), String(Math.ceil(calls / 2)));
  }

  /** Lets the providers finish the calls that they hold. */
  release(): void {
    writeFileSync(join(this.folder, "release"), "");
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
    const config = { limits: { queued_calls: 2000 } };
    const configs = this.options.stores === "cluster" ? await this.#startStores() : [{}];
    await Promise.all(
      configs.map(async (stores, at) => {
        const env = this.options.serverEnv;
        const replica = this.#own(await startReach({ config: { ...config, ...stores }, env, embedded: true }));
        const targets = [`replica-${at}`];
        this.replicas[at] = replica;
        this.#programs.set(`replica-${at}`, replica);
        this.#mortal("kill -9 a replica", `replica-${at}`, replica);
        this.faults.push(
          { kind: "freeze a replica briefly", targets, inflict: (forMs) => freeze(replica, forMs / 4) },
          { kind: "freeze a replica past deadlines", targets, inflict: (ms) => freeze(replica, PAST_DEADLINE_MS + ms) },
        );
      }),
    );
    this.faults.push({ kind: "rotate the keys", targets: ["keys"], inflict: () => this.#rotateKeys() });
    this.faults.push({
      kind: "restart the replicas in turn",
      targets: this.replicas.map((_, at) => `replica-${at}`),
      inflict: async () => {
        for (const replica of this.replicas) await replica.restart();
      },
    });
  }

  /** The overlaps are the defaults. Another fault may be in the way, so it tries each replica until one has done it. */
  async #rotateKeys(): Promise<void> {
    let turn = 0;
    let said = "";
    const rotated = await untilNone(async () => {
      const { code, stderr } = await (this.replicas[turn++ % this.replicas.length] as TestReach).operator.cli(
        "keys",
        "rotate",
      );
      said = stderr;
      return code === 0 ? 0 : 1;
    }, 500);
    if (!rotated) throw new Error(`The keys could not be rotated: ${said}`);
  }

  /** Gives each replica's configuration. */
  async #startStores(): Promise<object[]> {
    const [etcd, postgres] = await Promise.all([
      startEtcd().then((store) => this.#own(store)),
      startPostgresPair().then((store) => this.#own(store)),
    ]);
    for (const [target, store] of Object.entries({ etcd, postgres })) this.#mortal(`crash ${target}`, target, store);
    this.faults.push({ kind: "fail postgres over", targets: ["postgres"], inflict: postgres.failOver });
    const shared = await clusterConfig(etcd.url, postgres.url());
    return Promise.all(
      Array.from({ length: REPLICAS }, async (_, at) => {
        const url = new URL(shared.postgres.url);
        url.host = await this.#link(`replica-${at} to postgres`, postgres.port);
        const urls = [`http://${await this.#link(`replica-${at} to etcd`, etcd.port)}`];
        return { ...shared, etcd: { ...shared.etcd, urls }, postgres: { url: url.href } };
      }),
    );
  }

  async #startProviders(token: string): Promise<void> {
    const files = { release: join(this.folder, "release"), journal: join(this.folder, "journal.jsonl") };
    const port = await freePort();
    const toolHost = await this.#link("replicas to tool", port);
    await this.operator.apply([
      NEWS,
      ...ENDPOINTS.map((form) => ({
        ...form,
        endpoint: { url: `http://${toolHost}/${form.name}` },
        check: CHECKED.includes(form.name) ? { url: `http://${toolHost}/check` } : undefined,
      })),
    ]);
    const ports = this.replicas.map((replica) => replica.port);
    let turn = 0;
    // One provider keeps to its replica. The other is behind a balancer, so its streams and results move about.
    const ways = [ports[0] as number, () => ports[++turn % ports.length] as number];
    await Promise.all([
      // It is never killed: a tool that dies after its 202 leaves the call running until it expires.
      this.#run("tool", "tool", { port, ...files }),
      ...ways.map(async (way, at) => {
        const name = `provider-${at}`;
        const url = `http://${await this.#link(`${name} to replicas`, way)}`;
        this.#mortal("kill -9 a provider", name, await this.#run("provider", name, { url, token, ...files }));
      }),
    ]);
  }

  async #startCallers(publisher: string): Promise<void> {
    const { calls, seed, workers } = this.options;
    const { admin } = this.operator.client.rpc;
    const tokenFor = async (agent: string, budget: object): Promise<string> => {
      await admin.setBudget({ agent, per: Period.DAY, ...budget });
      return (await admin.createToken({ agent, grants: CALLER_RIGHTS })).secret;
    };
    await admin.setBudget({ per: Period.DAY, ...AMPLE });
    const crowd = await Promise.all([0, 1, 2, 3].map((at) => tokenFor(`crowd-${at}`, AMPLE)));
    const spenders: string[] = [];
    for (const [at, budget] of planBudgets(calls).entries()) spenders.push(await tokenFor(`spender-${at}`, budget));
    const urls = await Promise.all(
      this.replicas.map(async ({ port }, at) => `http://${await this.#link(`callers to replica-${at}`, port)}`),
    );
    const gate = join(this.folder, "gate");
    this.allow(0);
    await Promise.all(
      [Math.ceil(calls / 2), Math.floor(calls / 2)].map(async (share, at) => {
        const name = `caller-${at}`;
        // One caller watches its own receipts, and the other the whole tenant's.
        const tokens = {
          own: await tokenFor(name, AMPLE),
          publisher,
          crowd,
          spenders,
          admin: at === 0 ? undefined : this.operator.token,
        };
        const caller = await this.#run("caller", name, { name, urls, tokens, seed, workers, calls: share, gate });
        this.#callers.push(caller);
        this.#mortal("kill -9 a caller", name, caller);
      }),
    );
  }

  /** The programs start many times, and a bundle starts in a fraction of the time. */
  async #bundlePrograms(): Promise<void> {
    await build({
      entryPoints: ["./caller.ts", "./provider.ts", "./tool.ts"],
      absWorkingDir: fileURLToPath(new URL("programs", import.meta.url)),
      // CommonJS packages need `require` for Node's own modules.
      banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
      outdir: this.folder,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      format: "esm",
      platform: "node",
    });
  }

  async #run(program: string, name: string, settings: object): Promise<ServerProcess> {
    const file = join(this.folder, `${name}.jsonl`);
    const args = [join(this.folder, `${program}.mjs`), JSON.stringify({ ...settings, file })];
    const env = { ...inheritEnvironment(/^REACH_/), REACH_URL: this.replicas[0]?.url };
    const started = this.#own(await startServerProcess({ args, env, ready: /ready\n/ }));
    this.#programs.set(name, started);
    return started;
  }

  #mortal(kind: string, target: string, part: Pick<ServerProcess, "kill" | "restart">): void {
    async function inflict(): Promise<void> {
      await part.kill();
      await part.restart();
    }
    this.faults.push({ kind, targets: [target], inflict });
  }

  /** Gives the `host:port` to connect to. */
  async #link(target: string, port: number | (() => number)): Promise<string> {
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
      this.faults.push({ kind, targets: [target], inflict });
    }
    return `127.0.0.1:${proxy.port}`;
  }

  #own<Part extends Stoppable>(part: Part): Part {
    this.#started.push(part);
    return part;
  }
}

async function freeze(replica: ServerProcess, forMs: number): Promise<void> {
  replica.signal("SIGSTOP");
  await sleep(forMs);
  replica.signal("SIGCONT");
}
