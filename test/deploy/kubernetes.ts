import { execFile } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Agent, fetch } from "undici";
import { startDaemon } from "../support/daemon.js";
import { freePort } from "../support/ports.js";
import { requireProgram } from "../support/programs.js";

export type Kubernetes = Awaited<ReturnType<typeof startKubernetes>>;

/** A real API server with no nodes: it validates, admits and stores, but runs no pod. */
export async function startKubernetes(etcdUrl: string) {
  const folder = mkdtempSync(join(tmpdir(), "reach-kubernetes-"));
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const token = randomUUID();
  const ca = join(folder, "apiserver.crt");
  const save = (name: string, content: string | Buffer) => {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  };
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const key = save("accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
  let dispatcher: Agent | undefined;

  async function send(method: string, path: string, body?: object) {
    dispatcher ??= new Agent({ connect: { ca: readFileSync(ca) } });
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(server + path, { method, headers, body: JSON.stringify(body), dispatcher });
    const text = await response.text();
    if (!response.ok) throw new Error(`${response.status} ${text}`);
    return text;
  }

  const daemon = await startDaemon({
    command: requireProgram("kube-apiserver"),
    args: [
      `--etcd-servers=${etcdUrl}`,
      `--cert-dir=${folder}`,
      `--secure-port=${port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      `--token-auth-file=${save("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
      `--service-account-issuer=${server}`,
      "--service-cluster-ip-range=10.0.0.0/24",
      "--endpoint-reconciler-type=none",
      // No controller runs to make the default account.
      "--disable-admission-plugins=ServiceAccount",
    ],
    folder,
    async ready() {
      dispatcher = undefined;
      return (await send("GET", "/readyz")) === "ok";
    },
  });
  const kubeconfig = {
    clusters: [{ name: "test", cluster: { server, "certificate-authority": ca } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  };
  const env = { HOME: folder, KUBECONFIG: save("kubeconfig", JSON.stringify(kubeconfig)) };
  return {
    get: async (path: string) => JSON.parse(await send("GET", path)),
    create: async (path: string, body: object) =>
      JSON.parse(await send("POST", `${path}?fieldValidation=Strict`, body)),
    async helm(args: string[], values: object = {}) {
      const file = save(`${randomUUID()}.json`, JSON.stringify(values));
      const valued = args[0] === "uninstall" ? args : [...args, "--values", file];
      return promisify(execFile)(requireProgram("helm"), valued, { env });
    },
    stop: daemon.stop,
  };
}
