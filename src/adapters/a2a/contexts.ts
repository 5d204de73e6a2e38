import { isRestError, RequestMalformedError } from "@a2a-js/sdk/errors";
import { LRUCache } from "lru-cache";
import { v5 as uuidOfName } from "uuid";
import { messageOf } from "../../base/errors.js";
import type { A2aEndpoint } from "../../declarations/types.js";
import type { Delivery } from "../adapter.js";

const NAMESPACE = "0d0f3c52-6f0e-4b8e-9a52-0c1f6a7b2e44";
const LONGEST_ID = 1024;
const NAMES_CONTEXT = /context[ _]?id|(unknown|no such) context|context( \S+)? (not found|does not exist)/i;

/** The A2A context of each caller's session with each agent. */
export class Contexts {
  /** Only for agents that answer with an id of their own. */
  private readonly issued = new LRUCache<string, string>({ max: 10_000 });

  /**
   * Unless the agent chose a context id, Reach derives one, so that every replica sends the same id and no two callers
   * share one.
   */
  idOf(endpoint: A2aEndpoint, delivery: Delivery): string | undefined {
    const own = derivedId(endpoint, delivery);
    return own && (this.issued.get(own) ?? own);
  }

  remember(endpoint: A2aEndpoint, delivery: Delivery, answered: string | undefined): void {
    const own = derivedId(endpoint, delivery);
    if (!own) return;
    if (answered && answered !== own && answered.length <= LONGEST_ID) this.issued.set(own, answered);
    else this.issued.delete(own);
  }
}

/** A2A lets an agent refuse, as invalid params and so before any work, a context that it did not issue. */
export function isContextRefused(error: unknown): boolean {
  const isInvalid = error instanceof RequestMalformedError || (isRestError(error) && error.statusCode === 400);
  return isInvalid && NAMES_CONTEXT.test(messageOf(error));
}

function derivedId({ url, tenant: agent }: A2aEndpoint, { tenant, caller, sessionId }: Delivery): string | undefined {
  return sessionId ? uuidOfName(JSON.stringify([url, agent, tenant, caller, sessionId]), NAMESPACE) : undefined;
}
