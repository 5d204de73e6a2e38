import type { Reporter, TestModule, Vitest } from "vitest/node";

/** The only tests that CI may leave out, by the start of "project > file > name". */
const LEFT_OUT: Record<string, string> = {
  "embedded > test/routing/assistant-live.test.ts > the chat server at REACH_TEST_ASSISTANT":
    "it needs a live chat model; name one in REACH_TEST_ASSISTANT",
  "embedded > test/e2e/written-examples.test.ts > another replica takes over when the writing one is killed":
    "it needs two replicas, so it runs on the cluster's stores only",
};

/** Names every test that did not run. Under CI, one that is not listed above fails the run. */
export class SkipReporter implements Reporter {
  private vitest!: Vitest;

  onInit(vitest: Vitest): void {
    this.vitest = vitest;
  }

  onTestRunEnd(modules: readonly TestModule[], _errors: unknown, outcome: string): void {
    // A filter or a failed hook skips tests too, and neither does so silently.
    if (outcome !== "passed" || this.vitest.config.testNamePattern) return;
    for (const module of modules) {
      for (const test of module.children.allTests("skipped")) {
        const name = `${module.project.name} > ${module.relativeModuleId} > ${test.fullName}`;
        const reason = Object.entries(LEFT_OUT).find(([start]) => name.startsWith(start))?.[1];
        if (reason) this.vitest.logger.log(`Left out: ${name}\n  because ${reason}`);
        else if (!process.env.CI) this.vitest.logger.log(`Skipped: ${name}`);
        else {
          this.vitest.logger.error(`Skipped, which fails the run under CI (see test/support/skips.ts): ${name}`);
          process.exitCode = 1;
        }
      }
    }
  }
}
