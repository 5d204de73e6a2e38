import type { JsonObject } from "../base/json.js";
import type { CapabilitySpec, Exclusion } from "../declarations/types.js";
import type { RoutingSettings } from "./settings.js";

/** What the router knows of a capability. */
export interface Routable extends Omit<CapabilitySpec, "access"> {
  /** The distinct input schemas of its offers. */
  inputSchemas: JsonObject[];
}

/** How a request's params, after aliases, meet the offer of a capability that suits them best. */
export interface Fit {
  valid: boolean;
  /** Given params that the schema lists, given params that would be dropped, and required ones that are missing. */
  used: number;
  unused: number;
  missing: number;
}

/** An intent that a caller has sent, successfully, together with a capability. */
export interface LearnedExample {
  intent: string;
  capability: string;
}

/** One caller's learned examples. The list is never changed in place: a new list means new content. */
export interface Learned {
  caller: string;
  examples: readonly LearnedExample[];
}

/** A caller's words without what its tenant masks. The params tell which values of masked fields they may repeat. */
export type MaskRequest = (tenant: string, text: string, params?: JsonObject) => string;

export interface RouteQuery {
  tenant: string;
  intent: string;
  domain?: string;
  tags?: string[];
  exclusions: Exclusion[];
  mayCall(capability: string): boolean;
  /** Absent when the request has no params. */
  params?: { names: string[]; values?: JsonObject; fit(capability: string): Fit };
  /** They count as examples in this query's ranking alone, each once it has been embedded in the background. */
  learned?: Learned;
  /** The most candidates to return. */
  limit: number;
  explain?: boolean;
}

export type Decision = "matched" | "ambiguous" | "no_match";

export interface RankedCapability {
  capability: string;
  confidence: number;
  fits?: boolean;
}

export interface RoutingStep {
  name: "narrow" | "recall" | "fit" | "decide";
  /** What the step did, in a sentence. */
  summary: string;
  /** How many capabilities that the caller may call came through, and the best of them. */
  remaining: number;
  survivors: { capability: string; scores: Record<string, number>; note?: string }[];
}

export interface Routing {
  decision: Decision;
  /** The model's name, or `words` when there is none. */
  matcher: string;
  /** Best first, and only those that the caller may call. */
  candidates: RankedCapability[];
  /** The first in the whole tenant, also when the caller may not call it. It is never shown to the caller. */
  leader?: string;
  /** The same, with the caller's learned examples left out. */
  leaderUnlearned?: string;
  /** Filled when the query asks to explain. */
  steps?: RoutingStep[];
}

/** Two capabilities that are hard to tell apart. */
export interface Overlap {
  capability: string;
  other: string;
  similarity: number;
  /** Examples of `other` that would go to `capability`. */
  capturedExamples: string[];
}

export interface Router {
  /** Embeds and stores the vectors of capabilities that are about to be written. Yields to live intents. */
  prepare(
    tenant: string,
    capabilities: Routable[],
    options?: { signal?: AbortSignal; onProgress?(done: number, total: number): void },
  ): Promise<void>;
  /** Tells the router of a change in the registry; `undefined` removes the capability. Cheap, and never throws. */
  update(tenant: string, name: string, capability: Routable | undefined): void;
  /** Resolves once every update so far can be routed to, or the index is known to be unavailable. */
  settled(tenant: string): Promise<void>;
  /**
   * Starts to embed what is new among a caller's learned examples, as a query with them would. Resolves once they are
   * in use, or the model has failed; the next query then tries again. An empty list frees what was kept.
   */
  learn(tenant: string, learned: Learned): Promise<void>;
  /** Throws the refusal `index_unavailable` when it cannot search. */
  route(query: RouteQuery): Promise<Routing>;
  /** Routes as it would after these updates, on a copy of the tenant's index. Throws `index_unavailable`. */
  preview(
    tenant: string,
    updates: ReadonlyMap<string, Routable | undefined>,
    signal?: AbortSignal,
  ): Promise<Pick<Router, "route">>;
  /** For each of `incoming` (by default, all): its nearest look-alike, and each capability whose examples it captures. */
  overlaps(tenant: string, incoming?: Routable[]): Promise<Overlap[]>;
  /** Groups texts by meaning, as lists of their indexes. If callers wrote them, name their tenant, so that its masks apply. */
  group(texts: string[], tenant?: string): Promise<number[][]>;
  /** Drops what is cached of a tenant's intents and learned examples. What is still in use is loaded again. */
  forgetRequests(tenant: string): void;
  status(): { matcher: string; available: boolean };
  /** Builds an index for new settings beside the old one, which serves until then, and goes on if this rejects. */
  reconfigure(settings: RoutingSettings): Promise<void>;
  close(): Promise<void>;
}
