import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { createAdapters } from "../../src/adapters/adapters.js";
import { createAddressGuard } from "../../src/adapters/address-guard.js";
import { createCredentials, credentialSettings } from "../../src/adapters/credentials.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { createParamsChecker } from "../../src/declarations/params.js";
import type { HttpEndpoint, OfferSpec } from "../../src/declarations/types.js";
import { findLost, type Given, isJsonPatch, isJsonType, type Received } from "./received.js";
import { isFileSchema, lineageOf, type Node, readSource, type SourceOperation } from "./source.js";
import { createValidator } from "./validator.js";
import { createValueMaker, type Manner, type Recipe, roundsFor, Upload } from "./values.js";

export interface OracleOptions {
  seed: number;
  /** Chooses the operations to try; all when absent. */
  select?(operations: SourceOperation[]): SourceOperation[];
}

export interface Verdict {
  operations: number;
  /** Requests that were sent, validated and searched for their values. */
  requests: number;
  /** Calls that were refused because they held an empty value which their format cannot carry. */
  refusedCalls: number;
  /** By operation, why the import left it out. */
  refused: Map<string, string>;
  /** By operation, the first thing that went wrong. */
  faults: Map<string, string>;
}

const SECRET = "oracle-secret";
const JSON_PATCH = {
  type: "array",
  minItems: 1,
  items: {
    type: "object",
    properties: { op: { enum: ["add", "replace"] }, path: { enum: ["/a/0"] }, value: { type: "integer" } },
    required: ["op", "path", "value"],
  },
};

/** The operation's media types. A JSON Patch is a list whatever the document says, and a range may mean JSON. */
function bodiesOf({ body }: SourceOperation): Record<string, Node> {
  const entries = Object.entries<Node>(body?.content ?? {}).map(([type, media]) => {
    const isPatch = isJsonPatch(type) && !body?.content["application/json"];
    if (isPatch && media.schema?.type !== "array") return [type, { schema: JSON_PATCH }];
    return [/^(\*|application)\/\*/.test(type) && !isFileSchema(media.schema ?? {}) ? "application/json" : type, media];
  });
  return Object.fromEntries(entries);
}

/** Those that the declaration names, and every kind of patch, since each does something else. */
function typesToTry(operation: SourceOperation, { contentType = "application/json" }: HttpEndpoint): string[] {
  const offered = Object.keys(bodiesOf(operation));
  const isPatch = (type: string) => /patch\+json/.test(type) && !offered.includes("application/json");
  const types = offered.filter((type) => [contentType].flat().includes(type) || isPatch(type));
  return types.length > 0 ? types : offered.slice(0, 1);
}

const isToken = (name: string, { description = "" }: Node): boolean =>
  /token|key/i.test(name) && /authentication token/i.test(description);

/** Takes out what the credential stands in for, and returns the names. */
function removeTokens(operation: SourceOperation): string[] {
  const names = operation.parameters.filter((it) => it.in !== "path" && isToken(it.name, it)).map((it) => it.name);
  operation.parameters = operation.parameters.filter((it) => !names.includes(it.name));
  for (const [type, { schema }] of Object.entries<Node>(operation.body?.content ?? {})) {
    if (isJsonType(type) || !schema?.properties) continue;
    for (const name of Object.keys(schema.properties).filter((it) => isToken(it, schema.properties[it]))) {
      names.push(name);
      delete schema.properties[name];
      schema.required = schema.required?.filter((it: string) => it !== name);
    }
    if (operation.body && names.length > 0) operation.body.required = schema.required?.length > 0;
    if (names.length > 0 && Object.keys(schema.properties).length === 0) operation.body = undefined;
  }
  return names;
}

function makeGiven(operation: SourceOperation, type: string | undefined, recipe: Recipe): Given | undefined {
  const { make, wants } = createValueMaker(recipe);
  const parameters = new Map<Node, unknown>();
  for (const parameter of operation.parameters.filter((it) => it.required || wants(0))) {
    const schema = parameter.schema ?? Object.values<Node>(parameter.content ?? {})[0]?.schema;
    const isPlain = parameter.in === "header" || (!parameter.explode && lineageOf(schema ?? {}).some((it) => it.items));
    const value = make(schema, isPlain ? "plain" : "form", 1, parameter);
    // The validator cannot read `name=` as an empty list.
    const isNothing = value === undefined || value === null || (!parameter.explode && String(value) === "");
    if (!isNothing) parameters.set(parameter, value);
    else if (parameter.required) return undefined;
  }
  if (type === undefined) return { parameters };
  const media = bodiesOf(operation)[type];
  const carrier = isJsonType(type) ? "json" : type.startsWith("multipart/") ? "multipart" : /form/.test(type) && "form";
  const raw = () => (recipe.manner === "least" && /text|xml/.test(type) ? "one\r\ntwo é\n" : new Upload(recipe.round));
  const value = carrier ? make(media.schema, carrier, 0, media) : raw();
  if (value === undefined) return undefined;
  const isEmptyForm = carrier && carrier !== "json" && Object.keys(value as object).length === 0;
  return { parameters, body: isEmptyForm ? undefined : { type, media, value, isChosen: false } };
}

/** The call that a reader of the declaration would make. */
function toParams(given: Given, { endpoint, inputSchema }: OfferSpec): Record<string, Node> {
  const placed = Object.entries((endpoint as HttpEndpoint).parameters ?? {});
  const keyOf = (place: string, name?: string) =>
    placed.find(([key, it]) => it.in === place && (name === undefined || (it.name ?? key) === name))?.[0];
  const params = Object.fromEntries(
    [...given.parameters].map(([it, value]) => [keyOf(it.in, it.name) ?? it.name, value]),
  );
  if (!given.body) return params;
  const { type, value } = given.body;
  const [whole, chooser] = [keyOf("body"), keyOf("header", "Content-Type")];
  const isWhole = whole !== undefined && whole in Object(inputSchema?.properties);
  given.body.isChosen &&= chooser !== undefined;
  if (chooser && given.body.isChosen) params[chooser] = type;
  const isFields = !isWhole && typeof value === "object" && !Array.isArray(value);
  return { ...params, ...(isFields ? value : { [whole ?? "body"]: value }) };
}

const holdsEmpty = (params: unknown): boolean => /[:,[](null|\[\]|\{\})/.test(JSON.stringify(params));

/** Sends every operation of one document to a mock on loopback. The document's own servers are never contacted. */
export async function runOracle(path: string, { seed, select = (all) => all }: OracleOptions): Promise<Verdict> {
  const source = await readSource(path);
  const operations = select(source.operations);
  const tokens = new Map(operations.map((operation) => [operation, removeTokens(operation)]));
  const inbox: Received[] = [];
  const mock = createServer({ maxHeaderSize: 1 << 20 }, async (request, response) => {
    const { method = "", url = "", headers } = request;
    inbox.push({ method, url, headers, body: await buffer(request) });
    response.setHeader("content-type", "application/json").end("{}");
  });
  await once(mock.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(mock.address() as AddressInfo).port}`;
  const baseUrl = `http://${host}`;
  const setting = { type: "bearer", token: SECRET, agents: ["*"], url_prefixes: [baseUrl] };
  const credentials = createCredentials(credentialSettings.parse({ oracle: setting }));
  const adapters = createAdapters({ guard: createAddressGuard({ forbidden: [] }), credentials });
  const validator = await createValidator(source.version, operations, bodiesOf);
  const verdict: Verdict = {
    operations: operations.length,
    requests: 0,
    refusedCalls: 0,
    refused: new Map(),
    faults: new Map(),
  };

  async function faultOfCall(operation: SourceOperation, offer: OfferSpec, given: Given): Promise<string | undefined> {
    const params = JSON.parse(JSON.stringify(toParams(given, offer)));
    const checked = createParamsChecker(offer, {}).check(params);
    const [problem] = checked.problems;
    if (problem) return `refuses a good call: ${problem.field} ${problem.message}`;
    if (checked.unused.length > 0) return `does not take ${checked.unused.join(", ")}`;
    const { signal } = new AbortController();
    const outcome = await adapters.deliver(
      offer.endpoint as HttpEndpoint,
      {
        ...{ callId: "call", requestId: "request", attempt: 1, capability: "oracle", tenant: "default" },
        ...{ caller: "oracle", roles: [], provider: "api", timeoutMs: 60_000, maxResultBytes: 1024 },
        params: checked.params,
        hosts: [host],
      },
      { deadline: signal, cancel: signal, progress: () => {} },
    );
    const received = inbox.pop();
    if (!received && outcome.kind === "not_sent" && /cannot carry/.test(outcome.message) && holdsEmpty(params)) {
      verdict.refusedCalls++;
      return undefined;
    }
    if (!received || outcome.kind !== "success") return `does not send a good call: ${JSON.stringify(outcome)}`;
    verdict.requests++;
    if (tokens.get(operation)?.length && !received.headers.authorization?.endsWith(SECRET))
      return "sends no credential";
    const lost = await findLost(operation, given, received);
    if (lost.length > 0) return `loses ${lost.join(", ")}`;
    const objection = await validator.judge(operation, received);
    return objection && `is invalid: ${objection}`;
  }

  async function faultOf(operation: SourceOperation, offer: OfferSpec): Promise<string | undefined> {
    const asked = tokens.get(operation)?.find((name) => name in Object(offer.inputSchema?.properties));
    if (asked) return `asks the caller for the credential, as ${asked}`;
    const before = verdict.requests;
    for (const type of operation.body ? typesToTry(operation, offer.endpoint as HttpEndpoint) : [undefined]) {
      const rounds = roundsFor(type && bodiesOf(operation)[type].schema, source.schemas);
      const manners: Manner[] = ["least", "examples", "empty", ...Array(Math.max(rounds, 2)).fill("most")];
      for (const [round, manner] of manners.entries()) {
        const recipe = { manner, round, seed: `${seed} ${operation.label} ${round}`, ...source, fits: validator.fits };
        const given = makeGiven(operation, type, recipe);
        if (given?.body) given.body.isChosen = manner === "most" || !isJsonType(given.body.type);
        const fault = given && (await faultOfCall(operation, offer, given));
        if (fault) return `${fault} (${manner})`;
      }
    }
    return verdict.requests > before ? undefined : "was never sent: the oracle found no values for it";
  }

  try {
    const { declarations, skipped } = await importSource("openapi", path, { baseUrl, credential: "oracle" });
    const offers = declarations.map(({ offer }) => offer);
    for (const operation of source.operations) {
      const { label, method } = operation;
      const reason = skipped.find(({ name }) => name === label || name === operation.path)?.reason;
      const isIts = ({ endpoint }: Node) =>
        endpoint.method === method.toUpperCase() && endpoint.url === baseUrl + operation.path.split("#")[0];
      const at = reason === undefined ? offers.findIndex(isIts) : -1;
      const [offer] = at < 0 ? [] : offers.splice(at, 1);
      if (!tokens.has(operation)) continue;
      if (reason !== undefined) verdict.refused.set(label, reason);
      else {
        const fault = offer ? await faultOf(operation, offer) : "is missing from the import, with no reason given";
        if (fault) verdict.faults.set(label, fault);
      }
    }
    return verdict;
  } finally {
    await adapters.close();
    validator.close();
    mock.close();
  }
}
