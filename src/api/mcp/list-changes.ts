import { isDeepStrictEqual } from "node:util";
import { Wakeup } from "../../base/signals.js";
import { pause } from "../../base/time.js";
import { featureOf, MCP_FEATURES, type McpFeature } from "../../declarations/mcp-features.js";
import { onListChange, onOwnListChange } from "../../events/mcp-notices.js";
import { type Capability, mayCall } from "../../registry/catalogue.js";
import type { McpExchange } from "./exchange.js";
import { inputSchemaOf } from "./plain-tools.js";
import { isEnabled } from "./sources.js";
import { showsPlainTools } from "./tool-set.js";

export type ListName = "tools" | McpFeature;

/** Changes come in bursts, and a client reads a whole list for each notice. */
const GATHER_MS = 250;
const IDLE_MS = 60_000;

/** What a list shows of one capability. */
interface View {
  list: ListName;
  facts: unknown[];
}

/** Tells of each change to what the agent's lists hold, and of no other, until the signal aborts. */
export function followLists(exchange: McpExchange, signal: AbortSignal, tell: (list: ListName) => void): void {
  follow(exchange, signal, tell).catch((err) => exchange.parts.log.error({ err }, "following a client's lists failed"));
}

async function follow(exchange: McpExchange, signal: AbortSignal, tell: (list: ListName) => void): Promise<void> {
  const { parts } = exchange;
  const { catalogue, rights } = parts;
  const { tenant } = exchange.principal;
  const showsTools = showsPlainTools(exchange.request);
  const wakeup = new Wakeup();
  const changed = new Set<ListName>();
  const shown = new Map<string, View & { unlisten?(): void }>();
  const toReview = new Set<string>();

  const hear = (list: ListName) => () => changed.add(list) && wakeup.trigger();

  function viewOf(capability: Capability | undefined): View | undefined {
    if (!capability || !isEnabled(capability) || !mayCall(exchange.principal, capability)) return undefined;
    const { spec } = capability.record;
    const feature = featureOf(spec);
    // A server that is back may have other resources than it had.
    if (feature) return { list: feature, facts: [feature, catalogue.targets(capability).length > 0] };
    if (!showsTools) return undefined;
    return { list: "tools", facts: [spec.title, spec.description, spec.effect, inputSchemaOf(catalogue, capability)] };
  }

  function review(name: string): void {
    const [before, now] = [shown.get(name), viewOf(catalogue.get(tenant, name))];
    if (isDeepStrictEqual(before?.facts, now?.facts)) return;
    for (const view of [before, now]) if (view) changed.add(view.list);
    before?.unlisten?.();
    shown.delete(name);
    if (!now) return;
    const unlisten = now.list === "tools" ? undefined : onListChange(parts, tenant, name, hear(now.list));
    shown.set(name, { ...now, unlisten });
  }

  let grants: string | undefined;
  function reviewAllIfGrantsDiffer(): void {
    const { admin, roles, scopes } = exchange.principal;
    const before = grants;
    grants = JSON.stringify([admin, roles, scopes]);
    if (grants !== before) for (const { name } of catalogue.list(tenant)) review(name);
  }

  const stops = [
    catalogue.onChange((changedTenant, name) => changedTenant === tenant && toReview.add(name) && wakeup.trigger()),
    rights.onChange(wakeup.trigger),
    ...MCP_FEATURES.map((feature) => onOwnListChange(parts, exchange.principal, feature, hear(feature))),
  ];
  try {
    reviewAllIfGrantsDiffer();
    changed.clear();
    while (!signal.aborted) {
      if (!(await wakeup.wait(IDLE_MS, signal)) || !(await pause(GATHER_MS, signal))) continue;
      reviewAllIfGrantsDiffer();
      for (const name of toReview) review(name);
      toReview.clear();
      for (const list of changed) tell(list);
      changed.clear();
    }
  } finally {
    for (const stop of [...stops, ...[...shown.values()].map(({ unlisten }) => unlisten)]) stop?.();
  }
}
