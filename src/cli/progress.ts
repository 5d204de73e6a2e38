import { neutralise } from "./output.js";

const WIDTH = 24;

export interface ProgressBar {
  update(label: string, done: number, total: number): void;
  /** Clears the bar; call it before printing anything else. */
  clear(): void;
}

/** A bar on a terminal; elsewhere a line every five seconds. Quick work shows nothing. */
export function createProgressBar(format: (amount: number) => string = String): ProgressBar {
  const { stderr } = process;
  const everyMs = stderr.isTTY ? 100 : 5_000;
  let drawnAt = performance.now();
  let shown = false;
  const clear = (): void => {
    if (shown) stderr.write("\r\x1b[K");
    shown = false;
  };
  return {
    clear,
    update(label, done, total) {
      if (done >= total) return clear();
      if (performance.now() - drawnAt < everyMs) return;
      drawnAt = performance.now();
      const amount = `${format(done)} of ${format(total)}`;
      const bar = "#".repeat(Math.floor((WIDTH * done) / total)).padEnd(WIDTH, ".");
      shown = stderr.isTTY;
      if (shown)
        stderr.write(`\r${`[${bar}] ${amount} ${neutralise(label)}`.slice(0, (stderr.columns || 80) - 1)}\x1b[K`);
      else stderr.write(`${neutralise(label)}: ${amount}\n`);
    },
  };
}

/** A bar for the files of a model. */
export function createDownloadBar(): ProgressBar & {
  onDownload(at: { file: string; done: number; total: number }): void;
} {
  const bar = createProgressBar((bytes) => `${Math.round(bytes / 1e6)} MB`);
  return { ...bar, onDownload: ({ file, done, total }) => bar.update(`Downloading the model's ${file}`, done, total) };
}
