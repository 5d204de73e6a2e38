import { execFileSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Directory } from "../../src/stores/directory.js";
import { openEtcdDirectory } from "../../src/stores/etcd/directory.js";
import { etcdSettings } from "../../src/stores/etcd/settings.js";
import { createLogger } from "../../src/telemetry/log.js";
import { requireProgram } from "../support/programs.js";
import { startTcpProxy } from "../support/tcp-proxy.js";

export const quiet = createLogger("silent");

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "reach-stores-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A certificate for loopback that is its own CA. */
export function selfSigned() {
  const folder = tempFolder();
  const [cert_file, key_file] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost,IP:127.0.0.1";
  execFileSync(requireProgram("openssl"), [...request.split(" "), "-out", cert_file, "-keyout", key_file], {
    stdio: "ignore",
  });
  return { cert_file, key_file };
}

export async function closedLater<Store extends { close(): Promise<void> }>(opening: Promise<Store>) {
  const store = await opening;
  onTestFinished(() => store.close());
  return store;
}

export async function proxyTo(port: number) {
  const proxy = await startTcpProxy(port);
  onTestFinished(() => proxy.stop());
  return proxy;
}

/** Opens replicas that share one fresh prefix. */
export function replicas(shared: object = {}) {
  const prefix = `/${randomUUID()}/`;
  const open = (members: { port: number }[], settings: object = {}, log = quiet) => {
    const urls = members.map(({ port }) => `http://127.0.0.1:${port}`);
    return closedLater(openEtcdDirectory(etcdSettings.parse({ urls, prefix, ...shared, ...settings }), log));
  };
  return Object.assign(open, { prefix });
}

export function put(directory: Directory, key: string, value = key, lease?: string) {
  return directory.write({ put: [{ key, value, lease }] });
}

/** What a listener has been told, kept up to date. */
export function heard(directory: Directory) {
  const values: Record<string, string> = {};
  directory.watch((changes) => {
    for (const { key, entry } of changes) {
      if (entry) values[key] = entry.value;
      else delete values[key];
    }
  });
  return values;
}

export const space = { model: "Org/some model@1", dimensions: 4, tenant: "acme" };

export function someVectors(count: number, scale = 1) {
  return new Map(
    Array.from({ length: count }, (_, n) => [
      createHash("md5").update(String(n)).digest("hex"),
      Float32Array.of(n * scale, -0.1, 1e-7, 3),
    ]),
  );
}
