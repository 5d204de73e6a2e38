import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Ajv } from "ajv";
import formats from "ajv-formats";
import express from "express";
import { middleware } from "express-openapi-validator";
import qs from "qs";
import type { Received } from "./received.js";
import { isFileSchema, lineageOf, type Node, type SourceOperation } from "./source.js";

export const BRACKETS = { depth: 30, arrayLimit: 1000, parameterLimit: 100_000 };

const CHECKED_FORMATS = ["date", "date-time", "email", "uuid", "uri", "ipv4", "ipv6"];
const RULES = [
  ...["type", "enum", "const", "pattern", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems"],
  ...["maxItems", "uniqueItems", "minProperties", "maxProperties", "exclusiveMinimum", "exclusiveMaximum"],
];

export interface Validator {
  /** Whether a value that the document gives as an example is valid by the document. */
  fits(schema: Node, value: unknown): boolean;
  /** What express-openapi-validator has against a request, if anything. */
  judge(operation: SourceOperation, received: Received): Promise<string | undefined>;
  close(): void;
}

/** The document's schemas in the one dialect that the libraries read, with cycles turned back into references. */
function createSchemaWriter() {
  const schemas: Record<string, Node> = {};
  const names = new Map<Node, string>();

  function spell(schema: Node, inherited: boolean, writeField = write): Node {
    if (isFileSchema(schema)) return { type: "string", format: "binary" };
    if (schema.format === "int-or-string") return { anyOf: [{ type: "integer" }, { type: "string" }] };
    const out: Node = Object.fromEntries(RULES.filter((rule) => rule in schema).map((rule) => [rule, schema[rule]]));
    for (const [flag, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
      if (out[flag] === true) out[flag] = out[bound];
      else if (out[flag] === false) delete out[flag];
    }
    if (CHECKED_FORMATS.includes(schema.format)) out.format = schema.format;
    const fields = lineageOf(schema).flatMap((part) => Object.entries<Node>(part.properties ?? {}));
    const isReadOnly = (name: string) => fields.some(([other, field]) => other === name && field.readOnly);
    if (Array.isArray(schema.required)) out.required = schema.required.filter((name: string) => !isReadOnly(name));
    if (schema.properties) {
      out.properties = Object.fromEntries(Object.entries(schema.properties).map(([key, it]) => [key, writeField(it)]));
    }
    for (const keyword of ["items", "not", "additionalProperties"]) {
      if (keyword in schema) out[keyword] = write(schema[keyword]);
    }
    // A closed class is closed to strangers, not to the fields of its own parents and heirs.
    if (out.additionalProperties === false && (inherited || schema.allOf || schema.discriminator)) {
      delete out.additionalProperties;
    }
    if (schema.allOf) out.allOf = schema.allOf.map((part: Node) => spell(part, true));
    // The alternatives of real documents overlap, so that some allow no value at all if `oneOf` is taken at its word.
    const alternatives = schema.oneOf ?? schema.anyOf;
    if (alternatives && !(inherited && schema.discriminator)) out.anyOf = alternatives.map(write);
    if (!schema.nullable && !schema["x-nullable"]) return out;
    return out.type && !out.enum && !out.allOf && !out.anyOf ? { ...out, nullable: true } : { anyOf: [out, NULL] };
  }

  function write(schema: Node): Node {
    if (typeof schema !== "object") return schema ?? {};
    if (!schema.properties && !schema.allOf && !schema.oneOf && !schema.anyOf) return spell(schema, false);
    if (!names.has(schema)) {
      const name = `S${names.size}`;
      names.set(schema, name);
      schemas[name] = spell(schema, false);
    }
    return { $ref: `#/components/schemas/${names.get(schema)}` };
  }

  // The validator decodes parameters and the parts of a form by their types, and does not look behind a reference.
  const inline = (schema: Node): Node => spell(schema ?? {}, false, (field) => ({ ...write(field), ...typeOf(field) }));
  const typeOf = ({ type, nullable }: Node) => type === "object" && !nullable && { type };
  return { schemas, write, inline };
}

const NULL = { enum: [null] };

/** `bodiesOf` gives the media types of an operation, with the schema for each. */
export async function createValidator(
  version: string,
  operations: SourceOperation[],
  bodiesOf: (operation: SourceOperation) => Record<string, Node>,
): Promise<Validator> {
  const { schemas, write, inline } = createSchemaWriter();
  const mapContent = (content: Record<string, Node>) =>
    Object.fromEntries(Object.entries(content).map(([type, media]) => [type, { schema: inline(media.schema) }]));
  // Each operation has a path of its own, since documents list one path several times.
  const paths = operations.map((operation, at) => {
    const { method, path, body } = operation;
    const parameters = operation.parameters.map(({ name, in: place, required, style, explode, schema, content }) => {
      // Without the wrapper, the validator puts {} in the place of an absent object, and then objects to it.
      const written = style === "deepObject" && schema?.properties ? { allOf: [inline(schema)] } : inline(schema);
      const form = content ? { content: mapContent(content) } : { style, explode, schema: written };
      return { name, in: place, required, allowEmptyValue: true, ...form };
    });
    const requestBody = body && { required: body.required === true, content: mapContent(bodiesOf(operation)) };
    return [`/${at}${path.split(/[#?]/)[0]}`, { [method]: { parameters, requestBody, responses: {} } }];
  });
  const apiSpec: Node = {
    openapi: version.startsWith("3.1") ? "3.1.0" : "3.0.3",
    info: { title: "", version: "" },
    paths: Object.fromEntries(paths),
    components: { schemas },
  };
  const app = express()
    .set("query parser", (query: string) => qs.parse(query, BRACKETS))
    .use(express.json({ type: ["json", "+json"], strict: false, limit: "10mb" }))
    .use(express.urlencoded({ extended: true, parameterLimit: BRACKETS.parameterLimit, limit: "10mb" }))
    .use(express.text({ type: (it) => !/^multipart/.test(it.headers["content-type"] ?? "") }))
    .use((it, _response, next) => {
      const cookies = new URLSearchParams(it.headers.cookie?.replaceAll("; ", "&"));
      Object.assign(it, { cookies: Object.fromEntries(cookies) });
      next();
    })
    .use(
      middleware({
        apiSpec: JSON.parse(JSON.stringify(apiSpec)),
        validateApiSpec: false,
        validateSecurity: false,
        validateRequests: { coerceTypes: true },
      }),
    )
    .use((it, response) => void response.status("openapi" in it ? 204 : 404).end())
    .use((error: Error, _request: unknown, response: express.Response, _next: unknown) => {
      response.status(400).end(error.message);
    });
  const server = createServer({ maxHeaderSize: 1 << 20 }, app);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;

  const ajv = new Ajv({ strict: false, validateSchema: false, unicodeRegExp: false, code: { optimize: false } });
  formats.default(ajv);
  ajv.addSchema({ components: { schemas } }, "api");
  const checks = new Map<string, (value: unknown) => unknown>();

  return {
    fits(schema, value) {
      const written = JSON.stringify(write(schema)).replace(/"\$ref":"#/g, '"$ref":"api#');
      if (!checks.has(written)) checks.set(written, ajv.compile(JSON.parse(written)));
      return checks.get(written)?.(value) === true;
    },
    async judge(operation, { method, url, headers, body }) {
      const path = `/${operations.indexOf(operation)}${url}`;
      const [response] = await once(request({ host: "127.0.0.1", port, method, path, headers }).end(body), "response");
      const said = await text(response);
      return response.statusCode === 204 ? undefined : said || `status ${response.statusCode}`;
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
