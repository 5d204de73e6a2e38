import { z } from "zod";
import { type FieldProblem, UserError } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { parseDocuments } from "../documents.js";
import { toolKeys } from "../forms/capability-form.js";
import { read } from "../forms/fields.js";
import { describeProblem } from "../load.js";
import { AGENT_NAME, CAPABILITY_NAME } from "../names.js";
import { decodeSource, readSourceFiles } from "../read.js";
import type { SourceFile } from "../types.js";
import { importAgentCard } from "./a2a.js";
import { findAgentCard } from "./a2a-card.js";
import { fetchDocument, fetchMcpTools } from "./fetch.js";
import type { Imported } from "./imported.js";
import { importMcpTools } from "./mcp.js";
import { importOpenApi, type OpenApiImportOptions } from "./openapi.js";

export type SourceKind = "openapi" | "mcp" | "a2a";

export interface SourceOptions extends Omit<OpenApiImportOptions, "documentUrl"> {
  /** Sent when fetching the source, and never written into a declaration. */
  headers?: Record<string, string>;
  /** For MCP: lets the server's later changes go live without review. */
  trusted?: boolean;
  /** For MCP: reads the server's tools some other way than by asking it directly. */
  listTools?(url: string): Promise<Json>;
}

/** Imports from a file, from standard input (`-`) or from a URL. No address inside the source is contacted. */
export async function importSource(kind: SourceKind, source: string, options: SourceOptions): Promise<Imported> {
  checkOptions(options);
  const { headers = {}, baseUrl, credential } = options;
  const url = /^https?:\/\//i.test(source) ? source : undefined;
  if (kind === "a2a") {
    const found = url ? await findAgentCard(url, headers) : undefined;
    return importAgentCard(found ? found.card : await readDocument(source), { ...options, cardUrl: found?.url });
  }
  if (kind === "openapi") {
    const document = url
      ? parse(decodeSource("The document", await fetchDocument(url, headers)))
      : await readDocument(source);
    return importOpenApi(document, {
      ...options,
      documentUrl: url,
      documentPath: url || source === "-" ? undefined : source,
    });
  }
  const endpoint = { url: baseUrl ?? url, credential };
  if (!endpoint.url)
    throw new UserError("A list of tools does not say where its server is. Give the address with --base-url.");
  const listTools = options.listTools ?? fetchMcpTools;
  return importMcpTools(await (url ? listTools(url, headers) : readDocument(source)), { ...options, endpoint });
}

function checkOptions({ baseUrl, prefix, agent, version, weight }: SourceOptions): void {
  read(z.object(toolKeys).pick({ version: true, weight: true }), { version, weight }, ([key], message) => {
    throw new UserError(`${key === "version" ? "--offer-version" : "--weight"} ${message}`);
  });
  if (baseUrl !== undefined && !(/^https?:\/\//i.test(baseUrl) && URL.canParse(baseUrl))) {
    throw new UserError("--base-url must be a URL that starts with http:// or https://");
  }
  if (prefix && !CAPABILITY_NAME.test(prefix)) throw new UserError("--prefix may hold letters, digits and _ . : @ + -");
  if (agent && !AGENT_NAME.test(agent)) throw new UserError("--agent may hold letters, digits and _ . : @ + -");
}

async function readDocument(path: string): Promise<Json> {
  const files = await readSourceFiles([path]);
  if (files.length > 1) throw new UserError(`${path} is a folder; import one file at a time`);
  return parse(files[0] as SourceFile);
}

function parse(file: SourceFile): Json {
  if (/^\s*</.test(file.text)) throw new UserError(`${file.name} is a web page; give the JSON or YAML file behind it`);
  const problems: FieldProblem[] = [];
  const documents = parseDocuments(file, problems);
  if (problems[0]) throw new UserError(describeProblem(problems[0]));
  if (documents.length !== 1) throw new UserError(`${file.name} must hold one document, and holds ${documents.length}`);
  return documents[0]?.value ?? null;
}
