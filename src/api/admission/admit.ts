import { type Audit, createDenialAudit } from "../../access/audit.js";
import type { Authenticator } from "../../access/authenticator.js";
import type { Principal } from "../../access/principal.js";
import type { RateLimit } from "../../access/rate-limit.js";
import { Refusal } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { type Admission, type Payer, SMALL_BODY_BYTES } from "../../calls/intake/admission.js";
import { type LargeBodyParts, type Needed, requireSomeRight } from "../../calls/intake/large-bodies.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { discardBody } from "../discard.js";
import {
  type BodyLimit,
  checkBodySize,
  decodePart,
  ENVELOPE_BYTES,
  type HttpRequest,
  type HttpResponse,
  type HttpRoute,
  header,
  payloadLimit,
  readBody,
} from "../http.js";
import { isMcpPath } from "../oauth/metadata.js";
import { createBodyPace } from "./body-pace.js";
import { KINDS, type Kind } from "./kinds.js";
import { Place } from "./place.js";
import { Turns } from "./turns.js";

/** A request that has been authenticated, admitted and read. */
export interface AdmittedRequest {
  /** A route of the kind `anonymous`, or one with a `payer`, has none and must not read it. */
  principal: Principal;
  /** Gives the body once, so that it is not kept while the request waits. */
  takeBody(): Buffer;
  place: Place;
}

/** A route of the server. One that says nothing more takes an agent's token, and is admitted as `other`. */
export interface Route extends Pick<HttpRoute, "method" | "path"> {
  kind?: Kind | ((request: HttpRequest) => Kind);
  /** It takes a peer's token, and no other. */
  forPeers?: boolean;
  /** For a route with a credential of its own: checks that, and says whom to charge. */
  payer?(request: HttpRequest): Promise<Payer>;
  /** By default it follows from the kind. */
  needs?: Needed;
  /** By default one payload in JSON, or none for a kind that carries none. `stream` leaves reading to the handler. */
  body?: BodyLimit | "stream";
  /** Undoes a compression. It calls `onChunk` as `readBody` does. */
  expand?(request: HttpRequest, body: Buffer, onChunk: OnChunk): Promise<Buffer> | undefined;
  /** Answers a request that was not admitted. By default that is done with REST's error body. */
  refuse?(request: HttpRequest, response: HttpResponse, error: unknown): Promise<void>;
  /** A Refusal that it throws before answering is sent as REST's error body. */
  handle(request: HttpRequest, response: HttpResponse, groups: string[], entry: AdmittedRequest): void | Promise<void>;
}

export type OnChunk = (bytes: number, soFar: number) => Promise<void> | undefined;

const NEEDS: Partial<Record<Kind, Needed>> = { call: "call", files: "provide" };
const SMALL_LIMIT: BodyLimit = { bytes: ENVELOPE_BYTES };
const NO_BODY = Buffer.alloc(0);

export interface AdmitParts extends LargeBodyParts {
  audit: Audit;
  limits: Limits;
  authenticator: Authenticator;
  rateLimit: RateLimit;
  admission: Admission;
  metrics: Metrics;
}

/** Gives the only function that calls a route's handler, so that no route is served outside admission. */
export function createAdmitter(
  parts: AdmitParts,
): (route: Route, request: HttpRequest, response: HttpResponse, groups: string[]) => Promise<void> {
  const { admission, authenticator, limits, rateLimit } = parts;
  const placeParts = {
    admission,
    rateLimit,
    turns: new Turns(limits, (bytes) => parts.metrics.unreadBytes.set(bytes)),
  };
  const usualLimit = payloadLimit(limits);
  const auditDenial = createDenialAudit(parts.audit);

  function identify(route: Route, kind: Kind, request: HttpRequest): Promise<Principal> {
    if (!KINDS[kind].urgent) authenticator.requireFresh();
    const tenant = header(request, "reach-tenant");
    return authenticator.authenticate(header(request, "authorization"), tenant && decodePart(tenant), route.forPeers);
  }

  /** A small body of a declared length needs no right, no pace and no charge as it comes. */
  function read(
    route: Route,
    kind: Kind,
    request: HttpRequest,
    place: Place,
    principal?: Principal,
  ): Promise<Buffer> | Buffer {
    if (route.body === "stream" || hasNoBody(request)) return NO_BODY;
    const limit = route.body ?? (KINDS[kind].small ? SMALL_LIMIT : usualLimit);
    const declared = Number(header(request, "content-length"));
    if (!(declared <= SMALL_BODY_BYTES) || route.expand)
      return readWithCare(route, kind, limit, request, place, principal);
    checkBodySize(declared, limits, limit);
    place.grow(declared);
    return readBody(request, limits, limit);
  }

  async function readWithCare(
    route: Route,
    kind: Kind,
    limit: BodyLimit,
    request: HttpRequest,
    place: Place,
    principal?: Principal,
  ): Promise<Buffer> {
    let needed = route.needs ?? NEEDS[kind];
    function checkRight(bytes: number): Promise<void> | undefined {
      if (!(bytes > SMALL_BODY_BYTES && needed && principal)) return undefined;
      const checking = requireSomeRight(parts, principal, needed, place);
      needed = undefined;
      return checking.catch(async (error) => {
        await auditDenial(principal, String(route.path).replace(/^\/reach\.v1\.\w+\//, ""), error);
        throw error;
      });
    }
    const onChunk: OnChunk = (bytes, soFar) => {
      place.grow(bytes);
      return checkRight(soFar);
    };
    const declared = Number(header(request, "content-length"));
    const checking = checkRight(declared);
    if (checking) await checking;
    // A declared length is charged in full at once. Otherwise many bodies could each be half read, and then all fail.
    checkBodySize(declared, limits, limit);
    if (declared > 0) place.grow(declared);
    const pace = createBodyPace();
    const onRead: OnChunk = (bytes, soFar) => (declared > 0 ? undefined : onChunk(bytes, soFar)) ?? pace(soFar);
    const body = await readBody(request, limits, limit, onRead);
    const onExpanded: OnChunk = (bytes, soFar) => {
      checkBodySize(soFar, limits, limit);
      return onChunk(bytes, soFar);
    };
    return route.expand?.(request, body, onExpanded) ?? body;
  }

  return async (route, request, response, groups) => {
    const kind = typeof route.kind === "function" ? route.kind(request) : (route.kind ?? "other");
    let place: Place | undefined;
    let principal: Principal | undefined;
    let body: Buffer = NO_BODY;
    try {
      if (kind !== "anonymous" && !route.payer) principal = await identify(route, kind, request);
      if (principal?.mcpOnly && !isMcpPath(request.url))
        throw new Refusal("unauthenticated", "This token was given to an MCP client, and works only on /mcp.");
      const payer = principal ?? (await route.payer?.(request)) ?? addressOf(route, request);
      place = new Place(placeParts, payer, principal, kind, response);
      if (principal && KINDS[kind].pastRate === "refuse") rateLimit(principal);
      body = await read(route, kind, request, place, principal);
      await place.firstTurn();
    } catch (error) {
      place?.leave();
      discardBody(request);
      if (!route.refuse) throw error;
      return route.refuse(request, response, error);
    }
    function takeBody(): Buffer {
      const taken = body;
      body = NO_BODY;
      return taken;
    }
    try {
      await route.handle(request, response, groups, { principal: principal as Principal, takeBody, place });
    } finally {
      place.leave();
    }
  };
}

/** In HTTP/1.1 only these two headers announce a body. */
function hasNoBody(request: HttpRequest): boolean {
  return request.httpVersionMajor === 1 && !header(request, "content-length") && !header(request, "transfer-encoding");
}

/**
 * Each route of an address is counted separately, so that behind a proxy a flood of requests to one route does not get
 * the health probes refused.
 */
function addressOf({ path }: Route, request: HttpRequest): Payer {
  return { tenant: `@${request.socket.remoteAddress}`, agent: String(path) };
}
