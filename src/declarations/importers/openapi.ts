import { UserError } from "../../base/errors.js";
import type { Json, JsonObject } from "../../base/json.js";
import { JSON_TYPE } from "../../base/media-types.js";
import { effectOfMethod } from "../effect.js";
import { isNumber } from "../numbers.js";
import { headersToDeclare } from "../response-headers.js";
import {
  type Imported,
  type ImportOptions,
  importEach,
  listIn,
  objectIn,
  prefixOf,
  type SourceItem,
  type ToolForm,
  textIn,
  textsIn,
  UnimportableError,
} from "./imported.js";
import { needed, resolveDocument } from "./openapi-document.js";
import { earlierNames, nameOperations, sourceName } from "./openapi-names.js";
import { createObjectMerger } from "./openapi-objects.js";
import { type Operation, shapeRequest } from "./openapi-request.js";
import { toJsonSchema } from "./openapi-schema.js";
import { type CredentialNames, createTokenFinder, schemesOf, securityOf, TOKEN_NAME } from "./openapi-security.js";

export interface OpenApiImportOptions extends ImportOptions, CredentialNames {
  /** Stands in for the document's server URL, path included. */
  baseUrl?: string;
  /** Where the document came from, against which a relative server URL is read. */
  documentUrl?: string;
  /** The file that it came from, whose folder holds the files that it may refer to. */
  documentPath?: string;
  /**
   * Off by default, because many APIs return results that differ from their documents, and that would fail calls which
   * did their work.
   */
  outputSchemas?: boolean;
  /** The HTTP capabilities of an earlier import, whose names stay. */
  earlier?: Parameters<typeof earlierNames>[1];
}

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
const SAFE_METHODS = ["get", "head", "options"];

/** Converts Swagger 2.0 or OpenAPI 3.0 or 3.1, one capability an operation. It changes `document`. */
export async function importOpenApi(document: Json, options: OpenApiImportOptions = {}): Promise<Imported> {
  const api = await resolveDocument(document, options.documentPath);
  const named = objectIn(api.definitions ?? objectIn(api.components).schemas);
  const names = new Map(Object.entries(named).map(([name, schema]) => [schema, name]));
  const objects = createObjectMerger(named);
  const findToken = createTokenFinder(api);
  const tokens = new Set<string>();
  const possibleTokens = new Set<string>();
  function isToken(parameter: JsonObject): boolean {
    const name = String(parameter.name);
    const found = options.credentialParam?.includes(name) || findToken(parameter);
    if (found) tokens.add(name);
    else if (TOKEN_NAME.test(name)) possibleTokens.add(name);
    return found;
  }
  const unknown = Object.keys(options.credentialsByScheme ?? {}).find(
    (scheme) => !Object.hasOwn(schemesOf(api), scheme),
  );
  if (unknown !== undefined) {
    throw new UserError(
      `The document has no security scheme "${unknown}"; it has ${Object.keys(schemesOf(api)).join(", ") || "none"}.`,
    );
  }

  function toForm(source: Operation): ToolForm {
    const { path, method, operation } = source;
    const security = securityOf(source, options, isToken);
    const { schema, parameters, contentType, encoding, files } = shapeRequest(source, objects, security.isCredential);
    const output = options.outputSchemas ? outputOf(operation) : undefined;
    const texts = new Set([textIn(operation.summary), textIn(operation.description)].filter(Boolean));
    const wording = {
      name: sourceName({ method, path, operationId: textIn(operation.operationId) }),
      title: textIn(operation.summary),
      description: [...texts].join("\n\n") || `${method.toUpperCase()} ${path}`,
    };
    return {
      needs: security.unmet,
      ...wording,
      effect: effectOfMethod(method, wording),
      tags: textsIn(operation.tags),
      ...(operation.deprecated === true && { auto_route: false }),
      idempotent: SAFE_METHODS.includes(method),
      input_schema: toJsonSchema(schema, { names, objects, omit: "readOnly", files }),
      output_schema: output && toJsonSchema(output, { names, objects, omit: "writeOnly", files: false }),
      endpoint: {
        type: "http",
        // Documents add a fragment to list one path twice.
        url: baseUrlOf(source, options).replace(/\/+$/, "") + path.split("#")[0],
        method,
        parameters: Object.keys(parameters).length > 0 ? parameters : undefined,
        content_type: contentType,
        encoding,
        response: "any",
        response_headers: headersToDeclare(
          Object.values(objectIn(operation.responses)).flatMap((each) => Object.keys(objectIn(objectIn(each).headers))),
        ),
        credential: security.credential,
      },
    };
  }

  const paths = Object.entries(objectIn(api.paths)).filter(([path]) => !path.startsWith("x-"));
  const unreadable: SourceItem[] = [];
  const operations = paths.flatMap(([path, item]) => {
    try {
      const pathItem = needed(item);
      if (!path.startsWith("/")) throw new UnimportableError("its path does not start with /");
      return Object.keys(pathItem)
        .filter((method) => METHODS.includes(method))
        .map((method) => ({ path, method, pathItem, operationId: textIn(objectIn(pathItem[method]).operationId) }));
    } catch (error) {
      const toForm = (): never => {
        throw error;
      };
      unreadable.push({ label: path, names: [], path, toForm });
      return [];
    }
  });
  const prefix = prefixOf(options);
  const kept = options.earlier && earlierNames(operations, options.earlier);
  if (kept && !kept.some(Boolean)) throw new UserError("The file for --keep-names has no operation of this document.");
  const given = nameOperations(operations, prefix, kept);
  const items = operations.map((operation, at): SourceItem => {
    const { path, method, pathItem, operationId } = operation;
    const name = given[at] as string;
    return {
      label: `${method.toUpperCase()} ${path}`,
      name,
      names: [name.startsWith(prefix) ? name.slice(prefix.length) : name, operationId ?? sourceName(operation)],
      tags: textsIn(objectIn(pathItem[method]).tags),
      method,
      path,
      toForm: () => toForm({ api, path, method, pathItem, operation: needed(pathItem[method]) }),
    };
  });
  const places = new Map<string | undefined, number>(paths.map(([path], at) => [path, at]));
  const inOrder = [...items, ...unreadable].sort((a, b) => Number(places.get(a.path)) - Number(places.get(b.path)));
  const imported = importEach(inOrder, options);
  for (const name of Object.keys(objectIn(api.webhooks))) {
    imported.skipped.push({ name: `webhook ${name}`, reason: "the API sends it, so there is nothing to call" });
  }
  const printed = new Set(imported.declarations.map(({ capability }) => capability.name));
  const renamed = operations.flatMap((operation, at) => {
    const [name, source] = [given[at] as string, prefix + sourceName(operation)];
    return printed.has(name) && name !== source && !kept?.[at] ? `${name} for ${sourceName(operation)}` : [];
  });
  if (renamed.length > 0) {
    const which = renamed.length === 1 ? "1 name differs" : `${renamed.length} names differ`;
    imported.notes.push(`${which} from the document's, such as ${renamed[0]}. --keep-names FILE keeps earlier names.`);
  }
  const unmet = new Map<string, number>();
  for (const needs of imported.needs.values()) unmet.set(needs, (unmet.get(needs) ?? 0) + 1);
  for (const [needs, count] of unmet) {
    const who = count === 1 ? "1 operation needs" : `${count} operations need`;
    imported.notes.push(`${who} the credential ${needs}. Configure one, and import with --credential NAME.`);
  }
  for (const name of tokens) {
    imported.notes.push(`Callers are not asked for the parameter ${name}, since the credential takes its place.`);
  }
  for (const name of possibleTokens) {
    imported.notes.push(
      `Some operations keep the parameter ${name}. If it is the credential there, add --credential-param ${name}.`,
    );
  }
  for (const name of options.credentialParam?.filter((each) => !tokens.has(each)) ?? []) {
    imported.notes.push(`--credential-param ${name} changed nothing: no operation with a credential asks for it.`);
  }
  const basePath = serverOf(api, []).replace(/^[^/]*\/\/[^/]*/, "") || "/";
  if (options.baseUrl && basePath !== "/" && new URL(options.baseUrl).pathname === "/") {
    imported.notes.push(`The document's server has the path ${basePath}. If yours has too, add it to --base-url.`);
  }
  return imported;
}

/** The server's URL as the nearest of `holders` or else the document gives it; it may be relative. */
function serverOf(api: JsonObject, holders: JsonObject[]): string {
  if (api.swagger) {
    const schemes = textsIn([...holders, api].find((holder) => holder.schemes)?.schemes);
    const scheme = schemes.includes("http") && !schemes.includes("https") ? "http" : "https";
    return `${textIn(api.host) ? `${scheme}://${api.host}` : ""}${textIn(api.basePath) ?? "/"}`;
  }
  const server = objectIn([...holders, api].flatMap((holder) => listIn(holder.servers))[0]);
  const variables = objectIn(server.variables);
  return (textIn(server.url) ?? "/").replace(/\{([^{}]+)\}/g, (slot, name) => {
    const value = objectIn(variables[name]).default;
    return typeof value === "string" || isNumber(value) ? String(value) : slot;
  });
}

function baseUrlOf({ api, pathItem, operation }: Operation, { baseUrl, documentUrl }: OpenApiImportOptions): string {
  if (baseUrl !== undefined) return baseUrl;
  const server = serverOf(api, [operation, pathItem]);
  if (!server.includes("{") && URL.canParse(server, documentUrl)) return new URL(server, documentUrl).href;
  throw new UserError(`The document does not say where its server is ("${server}"). Give the address with --base-url.`);
}

/** Only where every success is JSON with a schema; otherwise a good result could be refused. */
function outputOf(operation: JsonObject): JsonObject | undefined {
  const successes = Object.entries(objectIn(operation.responses)).filter(([status]) => status.startsWith("2"));
  const schemas = successes.map(([, each]) => {
    const response = needed(each);
    const json = Object.entries(objectIn(response.content)).find(([type]) => JSON_TYPE.test(type))?.[1];
    const isJson = operation.produces === undefined || textsIn(operation.produces).some((type) => JSON_TYPE.test(type));
    return objectIn(json).schema ?? (isJson ? response.schema : undefined);
  });
  const distinct = [...new Set(schemas)].map((schema) => (objectIn(schema).type === "file" ? undefined : schema));
  if (distinct.length === 0 || distinct.includes(undefined)) return undefined;
  return distinct.length === 1 ? needed(distinct[0]) : { anyOf: distinct as Json[] };
}
