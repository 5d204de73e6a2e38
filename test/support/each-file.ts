import { afterAll, vi } from "vitest";

// A worker runs many files and keeps the packages that it has loaded. The tests' modules and src/ load anew for each.
vi.resetModules();

afterAll(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});
