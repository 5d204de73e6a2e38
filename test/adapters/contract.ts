import { describe, expect, test } from "vitest";
import type { Adapter, Outcome } from "../../src/adapters/adapter.js";
import { ExactNumber, type JsonObject } from "../../src/base/json.js";
import type { Endpoint } from "../../src/declarations/types.js";
import { call, content, HOSTILE, start } from "./support.js";

export type Behaviour = "echo" | "hang" | "large" | "drop" | "fail";

/**
 * A real provider that can `echo` the params `text` and `id`, `hang`, answer with something `large`, `drop` the
 * connection once it has the call, or `fail` with "ledger closed".
 */
export interface Subject {
  adapter: Adapter;
  endpoint(behaviour: Behaviour): Endpoint;
  absent(): Promise<Endpoint>;
  /** How many calls to `hang` or `drop` have reached the provider. */
  arrivals(): number | Promise<number>;
  /** Whether the provider is still working on a call, where it can be told to stop. */
  isBusy?(): boolean | Promise<boolean>;
  /** The outcome of a cancel in mid-call; absent if the protocol cannot ask for a stop. */
  onCancel?: Outcome["kind"];
  /** Whether it goes through the address guard. */
  isRemote?: boolean;
}

export const LONG_ID = "9007199254740993123";

export function adapterContract(name: string, open: () => Subject) {
  const begin = (behaviour: Behaviour, params: JsonObject = {}, more = {}) =>
    start(open().adapter, open().endpoint(behaviour), { do: behaviour, ...params }, more);
  const echo = async (text: string, more = {}) => begin("echo", { text, id: new ExactNumber(LONG_ID) }, more).outcome;
  async function underWay() {
    const before = await open().arrivals();
    const attempt = begin("hang");
    await expect.poll(() => open().arrivals()).toBe(before + 1);
    return attempt;
  }
  const letGo = () => expect.poll(async () => (await open().isBusy?.()) ?? false).toBe(false);

  describe(`the contract, on ${name}`, () => {
    test("hostile texts and a 19-digit integer go and come back as data", async () => {
      for (const text of HOSTILE) {
        const outcome = await echo(text);
        expect(JSON.stringify(content(outcome))).toContain(JSON.stringify(text));
        expect(outcome).toMatchObject({ contentJson: expect.stringContaining(LONG_ID) });
      }
    });

    test("a provider's error keeps its words", async () => {
      const message = expect.stringContaining("ledger closed");
      expect(await begin("fail").outcome).toMatchObject({ kind: "failed", reason: "provider_error", message });
    });

    test("past the deadline the call is unknown, and is let go", async () => {
      const attempt = await underWay();
      attempt.expire();
      expect(await attempt.outcome).toMatchObject({ kind: "unknown", reason: "timeout" });
      await letGo();
    });

    test("a cancel is reported for what it achieved", async () => {
      const attempt = await underWay();
      attempt.cancel();
      const { onCancel } = open();
      if (onCancel) {
        expect(await attempt.outcome).toMatchObject({ kind: onCancel });
        await letGo();
      } else {
        await echo("time for a wrong answer");
        attempt.expire();
        expect(await attempt.outcome).toMatchObject({ kind: "unknown", reason: "timeout" });
      }
    });

    test("a result past the limit is refused, never cut", async () => {
      expect(await begin("large").outcome).toMatchObject({ kind: "failed", reason: "too_large" });
    });

    test("a provider that vanishes in mid-call leaves it unknown, and gets it once", async () => {
      const before = await open().arrivals();
      expect(await begin("drop").outcome).toMatchObject({ kind: "unknown" });
      await expect.poll(async () => (await echo("again")).kind).toBe("success");
      expect(await open().arrivals()).toBe(before + 1);
    });

    test("a call that cannot reach its provider, or may not, never left", async () => {
      const { adapter, absent, isRemote } = open();
      expect(await call(adapter, await absent(), { do: "echo" })).toMatchObject({ kind: "not_sent" });
      const elsewhere = await echo("x", { hosts: ["example.com"] });
      const refused = { kind: "not_sent", permanent: true, reason: "permission_denied" };
      expect(elsewhere).toMatchObject(isRemote ? refused : { kind: "success" });
    });

    test("a call whose deadline has passed never leaves", async () => {
      const before = await open().arrivals();
      const attempt = start(open().adapter, open().endpoint("drop"), { do: "drop" }, {}, true);
      expect(await attempt.outcome).toMatchObject({ kind: "not_sent", reason: "timeout" });
      await echo("time for a late arrival");
      expect(await open().arrivals()).toBe(before);
    });
  });
}
