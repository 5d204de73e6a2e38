// Loaded into a server with --import. On SIGUSR2 it prints the longest stall of the main thread since the last one, by
// the clock and in processor time. On a busy machine only the second says anything of the server. Linux only.
import { readFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

const TICK_MS = 5;
const now = () => [performance.now(), Number.parseInt(readFileSync("/proc/thread-self/schedstat", "utf8"), 10) / 1e6];

if (isMainThread) {
  let last = now();
  let longest = [0, 0];
  setInterval(() => {
    const before = last;
    last = now();
    longest = longest.map((ms, at) => Math.max(ms, last[at] - before[at]));
  }, TICK_MS).unref();
  process.on("SIGUSR2", () => {
    console.log(`longest stall: ${longest.map(Math.round).join(" ")}`);
    longest = [0, 0];
  });
}
