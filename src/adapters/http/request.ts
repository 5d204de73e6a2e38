import { type Json, type JsonObject, textOfJson } from "../../base/json.js";
import { paramOfSlot, URL_SLOT } from "../../declarations/slots.js";
import type { AgentEndpoint, HttpEndpoint, HttpParameter } from "../../declarations/types.js";
import type { Delivery } from "../adapter.js";
import { callHeaders, fixedHeaders, headerValue, isReservedHeader } from "../call-headers.js";
import { UnsendableError } from "../outcomes.js";
import { NO_SECRET, type Secret } from "../secret.js";
import { type Body, type BodyFormat, encodeBody } from "./body.js";
import type { HttpRequest } from "./client.js";
import { escapeUrl, inlineValue, joinPairs, namedValues, type Pair } from "./styles.js";

/** The parts of a request that depend only on the endpoint. */
export interface Plan extends BodyFormat {
  method: string;
  /** Path and query as the endpoint gives them, with `{name}` where a param goes. */
  target: string;
  /** The param for each `{name}`. */
  slots: Map<string, string>;
  placed: Map<string, HttpParameter>;
  fixedQuery: Set<string>;
  /** The headers that the endpoint sets, which no param may change. */
  fixed: Map<string, string>;
  headers: Record<string, string>;
  hasBody: boolean;
  /** Set when the params are simply a JSON body: the headers to send with it. */
  plainHeaders: string[] | undefined;
}

type Written = Pick<HttpRequest, "path" | "headers" | "body">;

const PLAIN_TYPE = "application/json";
const BODILESS = new Set(["GET", "HEAD", "DELETE", "OPTIONS", "TRACE"]);

export function planOf(endpoint: HttpEndpoint | AgentEndpoint): Plan {
  const http: Partial<HttpEndpoint> = endpoint.type === "http" ? endpoint : {};
  const method = (http.method ?? "POST").toUpperCase();
  const url = new URL(endpoint.url);
  const placed = new Map(Object.entries(http.parameters ?? {}));
  const slots = new Map<string, string>();
  let target = url.pathname + url.search;
  // The parser escapes braces in a path, so the slots are found as written and then put back.
  for (const [slot, name = ""] of endpoint.type === "http" ? endpoint.url.matchAll(URL_SLOT) : []) {
    const { pathname, search } = new URL(`http://host/${slot}?${slot}`);
    target = target.replaceAll(pathname.slice(1), () => slot).replaceAll(search.slice(1), () => slot);
    const param = paramOfSlot(http.parameters, name);
    slots.set(name, param);
    if (!placed.has(param)) placed.set(param, { in: "path" });
  }
  const { "content-type": fixedType, ...fixed } = fixedHeaders(endpoint.headers);
  const accept = http.response === "any" ? "application/json, */*;q=0.8" : "application/json";
  const headers = { accept, "user-agent": "agent-reach", ...fixed };
  const contentTypes = [http.contentType ?? fixedType ?? PLAIN_TYPE].flat();
  const hasBody = !BODILESS.has(method) || http.contentType !== undefined;
  const isPlain = hasBody && placed.size === 0 && contentTypes.every((type) => type === PLAIN_TYPE);
  const plainHeaders = isPlain ? [...Object.entries(headers).flat(), "content-type", PLAIN_TYPE] : undefined;
  const fixedQuery = new Set([...url.searchParams.keys()].map(escapeUrl));
  return {
    method,
    target,
    slots,
    placed,
    fixedQuery,
    fixed: new Map(Object.entries(fixed)),
    headers,
    contentTypes,
    encoding: new Map(Object.entries(http.encoding ?? {})),
    hasBody,
    plainHeaders,
  };
}

/** Throws an UnsendableError for params that the request cannot carry as data. */
export function writeRequest(plan: Plan, params: JsonObject, delivery: Delivery, secret: Secret): Written {
  const plainBody = plan.plainHeaders && {
    contentType: PLAIN_TYPE,
    data: textOfJson(params, delivery.paramsSource),
  };
  if (plan.plainHeaders && secret === NO_SECRET) {
    return { path: plan.target, headers: plan.plainHeaders.concat(callHeaders(delivery)), body: plainBody?.data };
  }
  const { query, cookies, headers, body }: Placed = plainBody
    ? { query: [], cookies: [], headers: {}, body: plainBody }
    : place(plan, params);
  const secretQuery = Object.entries(secret.query).map(([name, value]): Pair => [escapeUrl(name), escapeUrl(value)]);
  const clash = query.find(([name]) => plan.fixedQuery.has(name) || secretQuery.some(([it]) => it === name));
  if (clash)
    throw new UnsendableError(`The endpoint sets the query parameter ${clash[0]} itself; no param may set it.`);

  const all: Record<string, string> = { ...plan.headers, ...headers, ...secret.headers };
  if (cookies.length > 0) all.cookie = [all.cookie, joinPairs(cookies, "; ")].filter(Boolean).join("; ");
  if (body) all["content-type"] = body.contentType;
  if (body?.disposition) all["content-disposition"] ??= body.disposition;
  const target = fillTarget(plan, params);
  const search = joinPairs([...query, ...secretQuery], "&");
  return {
    path: search ? `${target}${target.includes("?") ? "&" : "?"}${search}` : target,
    headers: [...Object.entries(all).flat(), ...callHeaders(delivery)],
    body: body?.data,
  };
}

interface Placed {
  query: Pair[];
  cookies: Pair[];
  headers: Record<string, string>;
  body: Body | undefined;
}

function place(plan: Plan, params: JsonObject): Placed {
  const query: Pair[][] = [];
  const cookies: Pair[][] = [];
  const headers: Record<string, string> = {};
  const fields: [string, Json][] = [];
  const takesWholeBody = [...plan.placed.values()].some((it) => it.in === "body");
  const takesFields = plan.hasBody && !takesWholeBody;
  // The members of an exploded object are sent under their own names, so one of them could be mistaken for a param that
  // was checked.
  let owners: Map<string, string> | undefined;
  function pairsOf(key: string, name: string, parameter: HttpParameter): Pair[] {
    const pairs = namedValues(name, params[key] as Json, parameter);
    owners ??= new Map([
      ...Object.keys(params)
        .filter((other) => !plan.placed.has(other) && !takesFields)
        .map((other) => [`query ${escapeUrl(other)}`, other] as const),
      ...[...plan.placed].map(([other, it]) => [`${it.in} ${escapeUrl(it.name ?? other)}`, other] as const),
    ]);
    for (const [sent] of pairs) {
      const owner = owners.get(`${parameter.in} ${sent}`) ?? key;
      if (owner !== key)
        throw new UnsendableError(`The param ${key} would be sent under the name of the param ${owner}.`);
    }
    return pairs;
  }
  let whole: Json | undefined;
  for (const [key, value] of Object.entries(params)) {
    const parameter = plan.placed.get(key) ?? (takesFields ? undefined : { in: "query" as const });
    const name = parameter?.name ?? key;
    if (!parameter) fields.push([key, value]);
    else if (parameter.in === "body") whole = value;
    // Outside the body, null is how a caller says that it gives no value.
    else if (value === null && (parameter.style !== "json" || parameter.in === "header")) continue;
    else if (parameter.in === "query") query.push(pairsOf(key, name, parameter));
    else if (parameter.in === "cookie") cookies.push(pairsOf(key, name, parameter));
    else if (parameter.in === "header") {
      const header = name.toLowerCase();
      const text = inlineValue(name, value, parameter, headerValue);
      if (isReservedHeader(header) || (header !== "accept" && (plan.fixed.get(header) ?? text) !== text)) {
        throw new UnsendableError(
          `The header ${name} is set by Reach or by the endpoint; the param ${key} may not set it.`,
        );
      }
      headers[header] = text;
    } else if (![...plan.slots.values()].includes(key)) {
      throw new UnsendableError(`The URL has no place for the param ${key}.`);
    }
  }
  const content = takesFields ? Object.fromEntries(fields) : whole;
  const body = content === undefined ? undefined : encodeBody(content, plan, headers["content-type"]);
  return { query: query.flat(), cookies: cookies.flat(), headers, body };
}

function fillTarget({ target, slots, placed }: Plan, params: JsonObject): string {
  if (slots.size === 0) return target;
  const fill = (template: string): string =>
    template.replace(URL_SLOT, (_slot, name: string) => {
      const key = slots.get(name) ?? name;
      const value = Object.hasOwn(params, key) ? params[key] : undefined;
      if (value === undefined || value === null) throw new UnsendableError(`The URL needs the param ${key}.`);
      return inlineValue(name, value, placed.get(key) ?? {}, escapeUrl);
    });
  const [path = "", ...search] = target.split("?");
  const segments = path.split("/").map((template) => {
    const segment = fill(template);
    if (segment !== template && /^(\.|%2e){0,2}(;|$)/i.test(segment) && !segment.startsWith(";")) {
      throw new UnsendableError(`${template} may not be empty, "." or "..": that would name another path.`);
    }
    return segment;
  });
  return [segments.join("/"), ...search.map(fill)].join("?");
}
