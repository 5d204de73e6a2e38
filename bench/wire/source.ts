import { dereference } from "@readme/openapi-parser";

// Reads a document for the oracle. Nothing here may come from src/, or the importer's mistakes would be made twice.

// biome-ignore lint/suspicious/noExplicitAny: a part of someone else's document, of any shape.
export type Node = any;

export interface SourceOperation {
  label: string;
  method: string;
  path: string;
  /** As OpenAPI 3 writes them, with `style` and `explode` filled in. */
  parameters: Node[];
  body?: { required: boolean; content: Record<string, Node> };
}

export interface Source {
  version: string;
  operations: SourceOperation[];
  schemas: Record<string, Node>;
}

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
/** OpenAPI says to ignore the first three as parameters, and Reach sends the others itself. */
const NOT_FROM_CALLERS = /^(accept|content-type|authorization|content-length|idempotency-key)$/i;
const LIST_STYLES: Record<string, object> = {
  csv: { explode: false },
  multi: { explode: true },
  ssv: { style: "spaceDelimited", explode: false },
  pipes: { style: "pipeDelimited", explode: false },
};

export async function readSource(path: string): Promise<Source> {
  const api: Node = await dereference(path, { resolve: { http: false } } as Node);
  const operations = Object.entries<Node>(api.paths ?? {}).flatMap(([path, item]) =>
    Object.keys(item)
      .filter((method) => METHODS.includes(method))
      .map((method): SourceOperation => {
        const listed = [...(item.parameters ?? []), ...(item[method].parameters ?? [])];
        const all = [...new Map<string, Node>(listed.map((each) => [`${each.in} ${each.name}`, each])).values()];
        const parameters = all
          .filter((each) => !["body", "formData"].includes(each.in))
          .filter((each) => each.in !== "header" || !NOT_FROM_CALLERS.test(each.name))
          .map((each) => withStyle(api.swagger ? fromSwagger(each) : each));
        const body = api.swagger ? swaggerBody(all, item[method].consumes ?? api.consumes) : item[method].requestBody;
        return { label: `${method.toUpperCase()} ${path}`, method, path, parameters, body };
      }),
  );
  return { version: api.openapi ?? "3.0.3", operations, schemas: api.definitions ?? api.components?.schemas ?? {} };
}

function withStyle(parameter: Node): Node {
  const style = parameter.style ?? (["query", "cookie"].includes(parameter.in) ? "form" : "simple");
  // No style defines a list of objects, and Reach's manual says that it goes as JSON.
  if (style === "form" && parameter.explode !== true && parameter.schema?.items?.type === "object") {
    return { ...parameter, schema: undefined, content: { "application/json": { schema: parameter.schema } } };
  }
  return { ...parameter, style, explode: parameter.explode ?? style === "form" };
}

function fromSwagger({ name, in: place, required, collectionFormat = "csv", ...schema }: Node): Node {
  const style = schema.type === "array" && LIST_STYLES[collectionFormat];
  return { name, in: place, required, description: schema.description, schema, ...style };
}

function swaggerBody(parameters: Node[], consumes: string[] = ["application/json"]): SourceOperation["body"] {
  const whole = parameters.find((each) => each.in === "body");
  const contentOf = (types: string[], media: Node) => Object.fromEntries(types.map((type) => [type, media]));
  if (whole) return { required: whole.required === true, content: contentOf(consumes, { schema: whole.schema }) };
  const fields = parameters.filter((each) => each.in === "formData").map(fromSwagger);
  if (fields.length === 0) return undefined;
  const required = fields.filter((each) => each.required).map((each) => each.name);
  const properties = Object.fromEntries(fields.map((each) => [each.name, each.schema]));
  const lists = fields.filter((each) => each.schema.type === "array");
  const encoding = Object.fromEntries(lists.map(({ name, style, explode }) => [name, { style, explode }]));
  const forms = consumes.filter((type) => /form/.test(type));
  const usual = fields.some((each) => each.schema.type === "file")
    ? "multipart/form-data"
    : "application/x-www-form-urlencoded";
  const media = { schema: { type: "object", properties, required }, encoding };
  return { required: required.length > 0, content: contentOf(forms.length > 0 ? forms : [usual], media) };
}

/** A schema and all that it inherits. */
export function lineageOf(schema: Node): Node[] {
  const found = new Set<Node>([schema]);
  for (const each of found) for (const parent of each.allOf ?? []) found.add(parent);
  return [...found];
}

export const isFileSchema = (schema: Node): boolean =>
  schema.type === "file" || schema.format === "binary" || (schema.contentMediaType && !schema.contentEncoding);
