import { validate, version } from "uuid";
import { afterEach, expect, test, vi } from "vitest";
import { newCallId } from "../../src/calls/intake/call-id.js";

afterEach(() => vi.useRealTimers());

test("call ids are UUIDs that start with the time, and rise even when the clock stands or goes back", () => {
  const now = Date.now();
  vi.useFakeTimers({ now });
  const ids = Array.from({ length: 5000 }, newCallId);
  vi.setSystemTime(now - 60_000);
  ids.push(newCallId());
  expect(Number.parseInt((ids[0] as string).replace("-", "").slice(0, 12), 16)).toBe(now);
  expect(ids.filter((id) => !validate(id) || version(id) !== 7)).toEqual([]);
  expect(ids.toSorted()).toEqual(ids);
  expect(new Set(ids.map((id) => id.slice(19))).size).toBe(ids.length);
});
