import { type Listener, listen } from "../api/listener.js";
import { startLoop } from "../base/loop.js";
import { type Config, readCertificate } from "../config.js";
import type { Logger } from "../telemetry/log.js";
import type { CloseLater } from "./closers.js";

const CERTIFICATE_CHECK_MS = 30_000;

/** Opens the port, and keeps its certificate as new as the files. */
export async function startListening(
  config: Config,
  log: Logger,
  closeLater: CloseLater,
): Promise<{ listener: Listener; rereadCertificate(): void }> {
  const certificate = await readCertificate(config);
  const listener = await listen({ host: config.host, port: config.port, certificate });
  closeLater(listener.close);
  // Certificate managers replace the files without any signal, so the files are read again regularly.
  const renewal =
    certificate &&
    startLoop("reading the certificate", CERTIFICATE_CHECK_MS, log, async () => {
      listener.replaceCertificate((await readCertificate(config)) ?? certificate);
      return undefined;
    });
  closeLater(() => renewal?.stop());
  return { listener, rereadCertificate: () => renewal?.wake() };
}
