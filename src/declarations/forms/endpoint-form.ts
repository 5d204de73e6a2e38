import { z } from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { nearNames } from "../names.js";
import type { Report } from "../path.js";
import { isSecretHeader } from "../response-headers.js";
import { CHECK_TYPES, type CheckEndpoint, type Endpoint, type HealthCheck } from "../types.js";
import { anyText, choice, compact, count, custom, flag, form, map, read, spelt, text, word } from "./fields.js";
import { toDoubles } from "./schema-form.js";

const DEFAULT_MAX_ROWS = 1000;
const PLACES = ["path", "query", "header", "cookie", "body"] as const;
const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] as const;

function url(...schemes: string[]) {
  return text.superRefine((written, context) => {
    const parsed = URL.canParse(written) ? new URL(written) : undefined;
    const refuse = (message: string) => context.addIssue({ code: "custom", message });
    if (!parsed?.host || !schemes.some((scheme) => written.toLowerCase().startsWith(`${scheme}://`))) {
      refuse(`must be a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(" or ")}`);
    } else if (parsed.username || parsed.password) {
      refuse("must hold no user name or password; name a `credential` instead");
    } else if (/[{}]/.test(parsed.host)) {
      refuse("may take a {param} in its path or query, but not in its host");
    }
  });
}

const httpUrl = url("http", "https");
const token = (what: string) => z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, `is not a valid ${what}`);
const headerValue = anyText.pipe(z.string().regex(/^[\t\x20-\x7e]*$/, "must be one line of ASCII text"));
const remote = { headers: map(headerValue, token("header name")).optional(), credential: word.optional() };
const responseHeader = token("header name")
  .toLowerCase()
  .refine((name) => !isSecretHeader(name), "may hold a cookie or a credential, which a receipt never keeps");
const argv = z
  .array(anyText, "must be a list of the program and its arguments, such as [ls, -l]; there is no shell")
  .refine((words) => Boolean(words[0]), "must name a program");
const env = map(anyText).optional();
const type = z.string();

const styled = {
  style: choice([
    "simple",
    "label",
    "matrix",
    "form",
    "spaceDelimited",
    "pipeDelimited",
    "deepObject",
    "json",
  ]).optional(),
  explode: flag.optional(),
};

const parameter = z.preprocess(
  (value) => (typeof value === "string" ? { in: value } : value),
  spelt(form({ in: choice(PLACES), name: text.optional(), ...styled }), (whole) => ({
    anyOf: [{ enum: [...PLACES] }, whole],
  })),
);

export const ENDPOINT_FORMS = {
  http: form({
    type,
    url: httpUrl,
    method: z
      .preprocess(
        (value) => (typeof value === "string" ? value.toUpperCase() : value),
        spelt(choice(METHODS), () => ({ enum: METHODS.flatMap((method) => [method, method.toLowerCase()]) })),
      )
      .default("POST"),
    parameters: map(parameter).optional(),
    content_type: z
      .union([headerValue, z.array(headerValue).min(1)], "must be a media type in ASCII, or a list of them")
      .optional(),
    encoding: map(form({ ...styled, type: headerValue.optional() })).optional(),
    response: choice(["json", "any"]).optional(),
    response_headers: z.array(responseHeader, "must be a list of header names, such as [ETag]").optional(),
    ...remote,
  }),
  agent: form({ type, url: httpUrl, ...remote }),
  grpc: form({
    type,
    url: url("http", "https", "grpc", "grpcs"),
    method: text.pipe(z.string().regex(/^[\w.]+\/\w+$/, "must be written as package.Service/Method")),
    descriptor_set: text.pipe(z.base64("must be a FileDescriptorSet in base64")).optional(),
    ...remote,
  }),
  websocket: form({ type, url: url("ws", "wss"), id_field: text.default("id"), ...remote }),
  mcp: form({
    type,
    tool: text,
    tool_digest: text.optional(),
    url: httpUrl.optional(),
    argv: argv.optional(),
    env,
    ...remote,
  }).refine((mcp) => (mcp.url === undefined) !== (mcp.argv === undefined), "needs either `url` or `argv`"),
  a2a: form({
    type,
    url: httpUrl,
    skill: text.optional(),
    binding: text.optional(),
    protocol_version: text.optional(),
    tenant: text.optional(),
    ...remote,
  }),
  command: form({ type, argv, output: choice(["text", "json"]).default("text"), cwd: text.optional(), env }),
  sql: form({
    type,
    url: text.pipe(z.string().regex(/^(sqlite:|postgres(ql)?:\/\/)./, "must start with sqlite: or postgres://")),
    query: text,
    write: flag.default(false),
    max_rows: count(1).default(DEFAULT_MAX_ROWS),
  }),
  module: form({
    type,
    path: text,
    options: map(custom((value, report) => toDoubles(value, report, [], true))).default(() => ({})),
  }),
};

export const endpoint = custom((value, report) => readEndpoint(value, Object.keys(ENDPOINT_FORMS), report));

export const check = custom((value, report) =>
  value === true ? value : (readEndpoint(value, [...CHECK_TYPES], report) as CheckEndpoint | undefined),
);

function readEndpoint(value: Json, types: string[], report: Report): Endpoint | undefined {
  const written = isJsonObject(value) ? (value.type ?? "http") : undefined;
  if (written === undefined) {
    report([], "must be a map, such as {type: http, url: ...}");
  } else if (typeof written !== "string" || !types.includes(written)) {
    const near = typeof written === "string" ? nearNames(written, types, 1)[0]?.name : undefined;
    report(["type"], `must be one of ${types.join(", ")}`, near);
  } else {
    const fields = read<object>(
      ENDPOINT_FORMS[written as keyof typeof ENDPOINT_FORMS],
      { ...(value as JsonObject), type: written },
      report,
    );
    return fields && (camelKeys(fields) as Endpoint);
  }
  return undefined;
}

function camelKeys(fields: object): object {
  const camel = (key: string) => key.replace(/_(.)/g, (_all, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [camel(key), value]));
}

/** Whether the endpoint runs a program or opens a file, which only Link may do. */
export function isLocal(each: Endpoint): boolean {
  return ["command", "sql", "module"].includes(each.type) || (each.type === "mcp" && each.argv !== undefined);
}

export const healthCheck = form({
  url: httpUrl.optional(),
  argv: argv.optional(),
  interval_ms: count(10, 86_400_000).default(5000),
})
  .refine((check) => (check.url === undefined) !== (check.argv === undefined), "needs either `url` or `argv`")
  .transform((check): HealthCheck => compact({ url: check.url, argv: check.argv, intervalMs: check.interval_ms }));
