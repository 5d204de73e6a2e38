import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Agent, fetch } from "undici";
import { onTestFinished, vi } from "vitest";
import { tempFolder } from "../stores/fixtures.js";

type Probe = { httpGet: { path: string; scheme: string } };

interface Pod {
  spec: {
    volumes: { name: string; configMap?: { name: string }; secret?: { secretName: string } }[];
    containers: [
      Record<"startupProbe" | "livenessProbe" | "readinessProbe", Probe> & {
        args: string[];
        env: { name: string; value?: string; valueFrom?: { secretKeyRef: { name: string; key: string } } }[];
        ports: [{ containerPort: number }];
        volumeMounts: { name: string; mountPath: string }[];
      },
    ];
  };
}

type Read = (path: string) => Promise<{ data: Record<string, string> }>;

/**
 * Does a kubelet's work without a container: runs `reach` with the pod's arguments, variables and files and no
 * others, until its probes pass. The one change is that paths under a mount move into a temporary folder.
 */
export async function runPod({ spec }: Pod, read: Read, ca?: string) {
  const [container] = spec.containers;
  const root = tempFolder();
  const mounts = new RegExp(`(?<=^|[= ])(${container.volumeMounts.map(({ mountPath }) => mountPath).join("|")})`, "gm");
  const moved = (text: string) => text.replace(mounts, `${root}$1`);
  const secret = async (name: string) =>
    Object.fromEntries(Object.entries((await read(`secrets/${name}`)).data).map(([key, value]) => [key, atob(value)]));

  for (const { name, mountPath } of container.volumeMounts) {
    const volume = spec.volumes.find((volume) => volume.name === name);
    const files = {
      ...(volume?.configMap && (await read(`configmaps/${volume.configMap.name}`)).data),
      ...(volume?.secret && (await secret(volume.secret.secretName))),
    };
    mkdirSync(root + mountPath, { recursive: true });
    for (const [file, text] of Object.entries(files)) writeFileSync(join(root, mountPath, file), moved(text));
  }
  // As in a pod, nothing can be written to the home folder.
  const env: NodeJS.ProcessEnv = { HOME: "/dev/null" };
  for (const { name, value = "", valueFrom } of container.env) {
    env[name] = valueFrom ? (await secret(valueFrom.secretKeyRef.name))[valueFrom.secretKeyRef.key] : moved(value);
  }

  const child = spawn(process.execPath, [resolve("dist/src/cli/main.js"), ...container.args.map(moved)], {
    env,
    cwd: root,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });

  const dispatcher = new Agent({ connect: { ca } });
  const origin = `${container.readinessProbe.httpGet.scheme}://127.0.0.1:${container.ports[0].containerPort}`;
  const get = (path: string, token?: string) =>
    fetch(origin + path, { dispatcher, headers: token ? { authorization: `Bearer ${token}` } : {} });
  for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
    await vi.waitUntil(async () => {
      if (child.exitCode !== null) throw new Error(`The server ended:\n${log}`);
      return (await get(httpGet.path).catch(() => undefined))?.ok;
    }, 60_000);
  }
  return {
    get,
    port: container.ports[0].containerPort,
    /** Resolves to the exit code. */
    async terminate() {
      child.kill("SIGTERM");
      return (await exited)[0];
    },
  };
}
