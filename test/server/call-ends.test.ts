import { expect, test } from "vitest";
import { Signals } from "../../src/base/signals.js";
import { CallEnds } from "../../src/calls/receipts/call-ends.js";
import { SIGNAL } from "../../src/stores/ledger/signals.js";

test("an end between a read and the start of its wait is not missed, however many others follow it", () => {
  const signals = new Signals();
  const ends = new CallEnds(signals, new AbortController().signal);
  signals.emitAll([SIGNAL.call("earlier")]);
  const mark = ends.mark();
  signals.emitAll([SIGNAL.call("meanwhile")]);
  expect(["earlier", "meanwhile", "open"].map((id) => ends.mayHaveEnded(id, mark))).toEqual([false, true, false]);
  signals.emitAll(Array.from({ length: 1000 }, (_, at) => SIGNAL.call(`other-${at}`)));
  expect(ends.mayHaveEnded("meanwhile", mark)).toBe(true);
});
