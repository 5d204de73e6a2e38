import { expect, test } from "vitest";
import { limitSettings } from "../../src/base/limits.js";
import { Admission } from "../../src/calls/intake/admission.js";

test("however many agents hold a large payload, a colleague's request and modest delivery get in", () => {
  const limits = limitSettings.parse({});
  const admission = new Admission(limits);
  const held = Array.from({ length: 90 }, (_, n) =>
    admission.hold({ tenant: "t", agent: `a${n}` }, limits.payload_bytes),
  );
  expect(held.at(0)).toBeDefined();
  expect(held.at(-1)).toBeUndefined();
  const colleague = { tenant: "t", agent: "colleague" };
  expect(() => admission.enter(colleague).grow(limits.payload_bytes)).not.toThrow();
  expect(admission.hold(colleague, 100_000)).toBeDefined();
  expect(admission.hold({ tenant: "other", agent: "a0" }, limits.payload_bytes)).toBeDefined();
});
