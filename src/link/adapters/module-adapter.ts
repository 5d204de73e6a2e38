import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import type { Adapter, Delivery, DeliveryControl, Outcome } from "../../adapters/adapter.js";
import { IdleCache } from "../../adapters/idle-cache.js";
import { EndpointError, neverLeft, succeeded, timedOut } from "../../adapters/outcomes.js";
import { until, withStop } from "../../adapters/signals.js";
import { messageOf } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import { DECIMAL } from "../../base/money.js";
import type { ModuleEndpoint } from "../../declarations/types.js";

/** What the default export of a user's module returns, given the endpoint's `options`. */
interface UserAdapter {
  deliver(delivery: Delivery, control: DeliveryControl): unknown;
  close?(): unknown;
}

const failure = { reason: z.string().regex(/^[a-z][a-z\d_]{0,63}$/), message: z.string() };
const userOutcome = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("success"), content: z.unknown(), cost: z.string().regex(DECIMAL).optional() }),
  z.strictObject({ kind: z.literal("failed"), transient: z.boolean().optional(), ...failure }),
  z.strictObject({ kind: z.literal("not_sent"), permanent: z.boolean().optional(), ...failure }),
  z.strictObject({ kind: z.literal("unknown"), ...failure }),
  z.strictObject({ kind: z.literal("cancelled") }),
]);

/** Runs a user's own adapter, and holds it to the deadline and the size limit whatever it does. */
export function createModuleAdapter(baseDir: string): Adapter<ModuleEndpoint> {
  const instances = new IdleCache<Promise<UserAdapter>>(async (instance) => (await instance).close?.());
  return {
    async deliver(endpoint, delivery, control) {
      const held = instances.hold(stringifyJson([endpoint.path, endpoint.options]), () => load(baseDir, endpoint));
      let instance: UserAdapter | undefined;
      try {
        instance = await withStop(control, (stop) => until(stop, held.value));
        const answer = await until(control.deadline, Promise.resolve(instance.deliver(delivery, control)));
        return outcomeOf(answer, delivery.maxResultBytes);
      } catch (error) {
        if (!instance) {
          if (error instanceof EndpointError) held.retire();
          return neverLeft(error, control);
        }
        if (control.deadline.aborted) return timedOut(true);
        return { kind: "unknown", reason: "adapter_error", message: `${endpoint.path} failed: ${messageOf(error)}` };
      } finally {
        held.release();
      }
    },
    close: () => instances.close(),
  };
}

async function load(baseDir: string, { path, options }: ModuleEndpoint): Promise<UserAdapter> {
  try {
    const { default: create } = await import(pathToFileURL(resolve(baseDir, path)).href);
    const instance = typeof create === "function" ? await create(options) : undefined;
    if (typeof instance?.deliver === "function") return instance;
    throw new Error("its default export must be a function that returns {deliver}");
  } catch (error) {
    throw new EndpointError(`The module ${path} cannot be used: ${messageOf(error)}`);
  }
}

function outcomeOf(answer: unknown, maxBytes: number): Outcome {
  const { data, error } = userOutcome.safeParse(answer);
  if (error)
    throw new Error(`deliver must return an outcome, such as {kind: "success", content}. ${z.prettifyError(error)}`);
  if (data.kind !== "success") return data;
  const outcome = succeeded(stringifyJson(data.content), maxBytes);
  return outcome.kind === "success" && data.cost ? { ...outcome, cost: data.cost } : outcome;
}
