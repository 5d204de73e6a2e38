import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";

const MEMORY = "/dev/shm";
const LEAST_BYTES = 4 * 1024 ** 3;

/**
 * Puts the run's temporary files in memory, unless TMPDIR names a place. The stores still sync every commit, but wait
 * for no disk, and a killed process loses the same data either way. A run that fails leaves its files to be read.
 */
export function keepTemporaryFilesInMemory(): void {
  if (process.env.TMPDIR || !isMemoryUsable()) return;
  const folder = mkdtempSync(join(MEMORY, "reach-"));
  // Under root, PostgreSQL runs as another user.
  chmodSync(folder, 0o1777);
  process.env.TMPDIR = folder;
  process.on("exit", () => process.exitCode || rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
}

function isMemoryUsable(): boolean {
  if (process.platform !== "linux" || !existsSync(MEMORY)) return false;
  const { bavail, bsize } = statfsSync(MEMORY);
  return bavail * bsize >= LEAST_BYTES && !/ \/dev\/shm .*noexec/.test(readFileSync("/proc/mounts", "utf8"));
}
