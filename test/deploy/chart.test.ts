import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { networkInterfaces } from "node:os";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { selfSigned } from "../stores/fixtures.js";
import { startEtcd, type TestEtcd } from "../support/etcd.js";
import { freePort } from "../support/ports.js";
import { startPostgres } from "../support/postgres.js";
import { missing, requireProgram } from "../support/programs.js";
import { type Kubernetes, startKubernetes } from "./kubernetes.js";
import { runPod } from "./pod.js";

const CHART = "deploy/helm/agent-reach";
const CLUSTER = { enabled: true, etcd: { urls: ["http://etcd:2379"] }, postgres: { existingSecret: "postgres" } };
const EVERYTHING = {
  image: { pullSecrets: ["pull"] },
  cluster: {
    ...CLUSTER,
    etcd: { urls: ["https://a:2379", "https://b:2379"], existingSecret: "etcd", tlsSecret: "etcd-tls" },
    qdrant: { url: "https://qdrant:6333", existingSecret: "qdrant" },
  },
  config: { etcd: { user: "reach" } },
  adminToken: { existingSecret: "mine" },
  secretKey: { existingSecret: "new-key", previousSecret: "reach-key" },
  tls: { existingSecret: "tls" },
  privateCa: { existingConfigMap: "ca" },
  model: { existingClaim: "model", mirror: "https://mirror.example" },
  autoscaling: { enabled: true },
  networkPolicy: { enabled: true },
  monitoring: {
    labels: { release: "prometheus" },
    serviceMonitor: { enabled: true, tlsConfig: { serverName: "reach" } },
    alerts: { enabled: true, runbookUrl: "https://wiki.example/runbook" },
    dashboard: { enabled: true },
  },
  extraEnv: [{ name: "OTEL_SERVICE_NAME", value: "reach" }],
  extraVolumes: [{ name: "keys", secret: { secretName: "keys" } }],
  extraVolumeMounts: [{ name: "keys", mountPath: "/etc/keys" }],
  podLabels: { team: "platform" },
  podAnnotations: { note: "yes" },
  nodeSelector: { pool: "general" },
  tolerations: [{ key: "dedicated", operator: "Exists" }],
};

/** The values that let a pod run as a process of this machine. */
const local = async () => ({
  service: { port: await freePort() },
  config: { routing: { model: "none" }, shutdown: { delay_seconds: 0 } },
});

describe.skipIf(missing("helm", "kube-apiserver", "etcd", "openssl"))("the Helm chart", () => {
  let etcd: TestEtcd;
  let kubernetes: Kubernetes;
  beforeAll(async () => {
    etcd = await startEtcd();
    kubernetes = await startKubernetes(etcd.url);
    for (const kind of ["ServiceMonitor", "PrometheusRule"]) await defineKind(kind);
  });
  afterAll(async () => {
    await kubernetes?.stop();
    await etcd?.stop();
  });

  /** Stands in for the Prometheus operator's definition, and checks no field. */
  async function defineKind(kind: string) {
    const [group, plural] = ["monitoring.coreos.com", `${kind.toLowerCase()}s`];
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: "v1", served: true, storage: true, schema }];
    await kubernetes.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    });
    await vi.waitFor(() => kubernetes.get(`/apis/${group}/v1/${plural}`), 60_000);
  }

  /** A namespace that admits only pods of the "restricted" standard. */
  async function namespace(name: string) {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await kubernetes.create("/api/v1/namespaces", { metadata: { name, labels } });
    const get = (path: string, api = "api/v1") => kubernetes.get(`/${api}/namespaces/${name}/${path}`);
    const create = (path: string, body: object, api = "api/v1") =>
      kubernetes.create(`/${api}/namespaces/${name}/${path}`, body);
    return {
      get,
      create,
      install: (values?: object) => kubernetes.helm(["upgrade", "--install", "reach", CHART, "-n", name], values),
      uninstall: () => kubernetes.helm(["uninstall", "reach", "-n", name]),
      /** Does the work of the controllers: makes a pod from the Deployment. */
      async pod() {
        const { spec } = (await get("deployments/reach", "apis/apps/v1")).spec.template;
        return create("pods", { metadata: { generateName: "reach-" }, spec });
      },
    };
  }

  test.each([
    ["its defaults", {}],
    ["a cluster", { cluster: CLUSTER }],
    ["every option", EVERYTHING],
  ])("passes a strict lint with %s", async (_name, values) => {
    expect((await kubernetes.helm(["lint", "--strict", CHART], values)).stdout).toContain("0 chart(s) failed");
  });

  test.each([
    [{ replicas: 3 }, "replicas"],
    [{ cluster: { ...CLUSTER, postgres: {} } }, "needs both"],
    [{ cluster: { ...CLUSTER, enabled: false } }, "need cluster.enabled=true"],
    [{ autoscaling: { enabled: true } }, "need cluster.enabled=true"],
    [{ config: { etcd: { password: "secret" } } }, "becomes a ConfigMap"],
    [{ config: { secret_key: "secret" } }, "becomes a ConfigMap"],
    // An empty list would let everyone in.
    [{ networkPolicy: { enabled: true, from: [] } }, "from"],
  ])("refuses the values %j", async (values, words) => {
    await expect(kubernetes.helm(["template", CHART], values)).rejects.toMatchObject({
      stderr: expect.stringContaining(words),
    });
  });

  test("keeps the admin token, the secret key and the data through two upgrades and a reinstall", async () => {
    const { get, install, uninstall } = await namespace("upgrades");
    const state = async () => ({
      token: (await get("secrets/reach")).data["admin-token"],
      key: (await get("secrets/reach-key")).data["secret-key"],
      volume: (await get("persistentvolumeclaims/reach")).metadata.uid,
    });
    const generation = async () => (await get("deployments/reach", "apis/apps/v1")).metadata.generation;
    await install();
    const first = await state();
    for (const made of [first.token, first.key]) expect(atob(made)).toMatch(/^\w{48}$/);
    await install();
    expect(await generation()).toBe(1);
    await install({ config: { routing: { name_fallback: true } } });
    expect(await generation()).toBe(2);
    await uninstall();
    await install();
    expect(await state()).toEqual(first);
  });

  test("upgrades a cluster to every option, with pods that meet the restricted standard", async () => {
    const { get, install, pod } = await namespace("options");
    await install({ cluster: CLUSTER });
    await install(EVERYTHING);
    expect((await pod()).spec.containers[0].readinessProbe.httpGet.scheme).toBe("HTTPS");
    for (const [api, plural] of [
      ["policy/v1", "poddisruptionbudgets"],
      ["autoscaling/v2", "horizontalpodautoscalers"],
      ["networking.k8s.io/v1", "networkpolicies"],
      ["monitoring.coreos.com/v1", "servicemonitors"],
    ]) {
      expect((await get(plural as string, `apis/${api}`)).items).toHaveLength(1);
    }
    const rules = await get("prometheusrules/reach", "apis/monitoring.coreos.com/v1");
    expect(rules.metadata.labels.release).toBe("prometheus");
    expect(rules.spec.groups[0].rules[0].annotations.runbook_url).toMatch(/^https:\/\/wiki\.example\/runbook#/);
    expect(JSON.parse((await get("configmaps/reach-dashboard")).data["agent-reach.json"]).panels).not.toHaveLength(0);
  });

  test("the server starts as the chart renders it, embedded and with TLS", async () => {
    const { get, create, install, pod } = await namespace("embedded");
    const { cert_file, key_file } = selfSigned();
    const [cert, key] = [readFileSync(cert_file, "utf8"), readFileSync(key_file, "utf8")];
    await create("secrets", { metadata: { name: "tls" }, stringData: { "tls.crt": cert, "tls.key": key } });
    await install({ ...(await local()), tls: { existingSecret: "tls" } });
    const server = await runPod(await pod(), get, cert);
    const token = atob((await get("secrets/reach")).data["admin-token"]);
    expect((await server.get("/v1/capabilities", token)).status).toBe(200);
    expect((await server.get("/v1/capabilities")).status).toBe(401);
    const { public_url, internal_url } = parse((await get("configmaps/reach")).data["reach.yaml"]);
    expect([public_url, internal_url]).toEqual([undefined, `https://reach.embedded.svc:${server.port}`]);
    const hasIpv6 = Object.values(networkInterfaces()).some((own) => own?.some(({ address }) => address === "::1"));
    const socket = connect(server.port, hasIpv6 ? "::1" : "127.0.0.1");
    await once(socket, "connect").finally(() => socket.destroy());
    expect(await server.terminate()).toBe(0);
  });

  test.skipIf(missing("postgres", "promtool"))(
    "the server starts as the chart renders a cluster, with the metrics that alerts and dashboard read",
    async () => {
      const { get, create, install, pod } = await namespace("cluster");
      const postgres = await startPostgres();
      onTestFinished(() => postgres.stop());
      const stringData = { url: postgres.url, "api-key": "key" };
      await create("secrets", { metadata: { name: "postgres" }, stringData });
      // Nothing listens there: a replica must start while Qdrant is down.
      const qdrant = { url: `http://127.0.0.1:${await freePort()}`, existingSecret: "postgres" };
      await install({ ...(await local()), cluster: { ...CLUSTER, etcd: { urls: [etcd.url] }, qdrant } });
      const server = await runPod(await pod(), get);
      const token = atob((await get("secrets/reach")).data["admin-token"]);
      expect((await server.get("/v1/capabilities", token)).status).toBe(200);
      expect(await etcd.ctl("get", "--prefix", "--keys-only", "/reach/")).not.toBe("");

      const metrics = await (await server.get("/metrics")).text();
      execFileSync(requireProgram("promtool"), ["check", "metrics"], { input: metrics });
      const offered = `${metrics}\n${await (await fetch(`${etcd.url}/metrics`)).text()}`;
      const queries = ["alerts.yaml", "dashboard.json"].map((file) => readFileSync(`${CHART}/files/${file}`, "utf8"));
      const read = new Set(queries.join().match(/\b(reach|etcd|process|nodejs)_\w+/g));
      expect([...read].filter((name) => !new RegExp(`^${name}[ {]`, "m").test(offered))).toEqual([]);
      expect(await server.terminate()).toBe(0);
    },
  );

  test("Kubernetes takes the example of Link as a sidecar", async () => {
    const { create } = await namespace("sidecar");
    const { spec } = await create(
      "statefulsets",
      parse(readFileSync("deploy/link/sidecar.yaml", "utf8")),
      "apis/apps/v1",
    );
    spec.template.spec.volumes.push({ name: "link", persistentVolumeClaim: { claimName: "link" } });
    expect((await create("pods", { metadata: { name: "agent" }, spec: spec.template.spec })).spec).toMatchObject({
      initContainers: [{ name: "link", restartPolicy: "Always" }],
      containers: [{ name: "agent" }],
    });
  });
});
