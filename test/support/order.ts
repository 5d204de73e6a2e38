import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The files that take longest, which would keep one worker busy at the end while the others idle. */
const SLOW = ["faults/faults", "cluster/outages", "ecosystem/real-documents", "console/console", "python/sdk"];

export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification) => SLOW.some((name) => moduleId.endsWith(`/${name}.test.ts`));
    const sorted = await super.sort(files);
    return [...sorted.filter(isSlow), ...sorted.filter((file) => !isSlow(file))];
  }
}
