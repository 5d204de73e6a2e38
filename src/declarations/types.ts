import type { JsonObject } from "../base/json.js";
import type { Mask } from "./masks.js";

// Declarations after loading: defaults filled in, shorthand expanded, and plain enough for JSON.stringify.

/** What a wrong call would cost, from least to most. */
export const EFFECTS = ["read", "write", "destructive"] as const;
export type Effect = (typeof EFFECTS)[number];

/** The part of a declaration that the capability's owner decides. */
export interface CapabilitySpec {
  name: string;
  title?: string;
  description: string;
  domain?: string;
  tags: string[];
  exampleQueries: string[];
  notFor: string[];
  /** Model-written examples. They count for ranking only, and never let a write run. */
  writtenExamples?: string[];
  effect: Effect;
  /** Nothing declared the effect, so it was read from the texts. */
  effectInferred?: true;
  /** True lets similarity run a write, and false lets no intent run it. Absent unless the owner wrote it. */
  autoRoute?: boolean;
  /** How long its calls' payloads are kept after they end, if that is less than the server's retention. */
  retentionSeconds?: number;
  retentionAfterCollectionSeconds?: number;
  access: AccessRule;
}

export interface AccessRule {
  required: boolean;
  roles: string[];
  scope?: string;
}

/** The part of a declaration that each provider decides for itself. */
export interface OfferSpec {
  /** Absent when the file names no agent. */
  agent?: string;
  version: string;
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
  /** Other names for each param. */
  aliases: Record<string, string[]>;
  forbiddenParams: string[];
  /** Absent when the kind of endpoint or handler decides. */
  acceptsIntent?: boolean;
  idempotent: boolean;
  timeoutMs: number;
  /** How many times in all an idempotent call may be sent. */
  maxAttempts: number;
  qps?: number;
  maxConcurrency: number;
  /** A decimal, such as "0.01". */
  costPerCall: string;
  reliability: number;
  /** Its part of the capability's calls, against the other offers' weights. */
  weight?: number;
  contextFields: string[];
  requiresTicket: boolean;
  endpoint?: Endpoint;
  /** Where to ask what became of an attempt. `true`: the instances that dial in answer. */
  check?: CheckEndpoint | true;
  endpointHint?: string;
  /** The MCP server that the texts and schemas come from. Its changes wait for acceptance unless it is trusted. */
  upstream?: { server?: string; trusted?: boolean };
}

export interface Declaration {
  capability: CapabilitySpec;
  offer: OfferSpec;
  heartbeatTtlSeconds?: number;
  /** Only Link acts on it. */
  healthCheck?: HealthCheck;
  origin: { file: string; line: number };
}

export interface HealthCheck {
  /** Healthy when a GET of `url` answers 2xx, or when `argv` exits with 0. */
  url?: string;
  argv?: string[];
  intervalMs: number;
}

interface RemoteEndpoint {
  url: string;
  /** Fixed headers; secrets belong in a credential. */
  headers?: Record<string, string>;
  /** The name of an upstream credential in the configuration. */
  credential?: string;
}

/** Where one param goes in an HTTP request, with OpenAPI's meaning of `style` and `explode`. */
export interface HttpParameter {
  in: "path" | "query" | "header" | "cookie" | "body";
  /** Its name on the wire, where that differs. A param `in: body` is the whole body. */
  name?: string;
  style?: "simple" | "label" | "matrix" | "form" | "spaceDelimited" | "pipeDelimited" | "deepObject" | "json";
  explode?: boolean;
}

/** How one field of a form is written. `type` is the media type of its part in a multipart form. */
export type HttpEncoding = Pick<HttpParameter, "style" | "explode"> & { type?: string };

/** Params not placed by `parameters` or by a `{name}` in the URL form the body, or the query if there is no body. */
export interface HttpEndpoint extends RemoteEndpoint {
  type: "http";
  method: string;
  parameters?: Record<string, HttpParameter>;
  /** The body's media type, or those that it may have; JSON when absent. */
  contentType?: string | string[];
  /** By the name of a form's field. */
  encoding?: Record<string, HttpEncoding>;
  /** What a success may hold: `json` (when absent), or `any` for text and binary too. */
  response?: "json" | "any";
  /** Headers of the reply to keep in the receipt, besides those for paging and rate limits. In lower case. */
  responseHeaders?: string[];
}

export interface AgentEndpoint extends RemoteEndpoint {
  type: "agent";
}

export interface GrpcEndpoint extends RemoteEndpoint {
  type: "grpc";
  /** `package.Service/Method`. */
  method: string;
  /** A FileDescriptorSet in base64; server reflection is used when absent. */
  descriptorSet?: string;
}

export interface WebSocketEndpoint extends RemoteEndpoint {
  type: "websocket";
  /** The field that carries the call's id in a request and in its reply. */
  idField: string;
}

/** Streamable HTTP at `url`, or (Link only) the stdio server that `argv` starts. */
export interface McpEndpoint extends Partial<RemoteEndpoint> {
  type: "mcp";
  /** A tool's name, or `resources/*` or `prompts/*`. */
  tool: string;
  /** Written by an import, so that Reach can tell the server's values from edits. */
  toolDigest?: string;
  argv?: string[];
  env?: Record<string, string>;
  /** The older HTTP transport, which Link finds in clients' files. No declaration has it. */
  transport?: "sse";
}

export interface A2aEndpoint extends RemoteEndpoint {
  type: "a2a";
  skill?: string;
  binding?: string;
  protocolVersion?: string;
  /** The `tenant` of the card's interface, by which one URL serves several agents. */
  tenant?: string;
}

/** A capability of a peer network. Federation writes these; no file may. */
export interface PeerEndpoint {
  type: "peer";
  peer: string;
  capability: string;
  /** The ids of the networks that a call passes through. */
  via: string[];
}

export interface CommandEndpoint {
  type: "command";
  argv: string[];
  output: "text" | "json";
  cwd?: string;
  env?: Record<string, string>;
}

export interface SqlEndpoint {
  type: "sql";
  url: string;
  query: string;
  write: boolean;
  maxRows: number;
}

export interface ModuleEndpoint {
  type: "module";
  path: string;
  options: JsonObject;
}

export type Endpoint =
  | HttpEndpoint
  | AgentEndpoint
  | GrpcEndpoint
  | WebSocketEndpoint
  | McpEndpoint
  | A2aEndpoint
  | PeerEndpoint
  | CommandEndpoint
  | SqlEndpoint
  | ModuleEndpoint;

/** The types that take plain params and can give any JSON back. */
export const CHECK_TYPES = ["http", "grpc", "mcp", "command", "module"] as const;
export type CheckEndpoint = Extract<Endpoint, { type: (typeof CHECK_TYPES)[number] }>;

export interface Grants {
  roles: string[];
  scopes: string[];
  provide: string[];
  hosts: string[];
  /** Capabilities for which the agent may approve other agents' calls. */
  approve: string[];
}

export interface Budget {
  calls?: number;
  cost?: string;
  per: "day" | "month";
}

export interface AgentPolicy extends Grants {
  rateLimit?: { rate: number; burst: number };
  budgets: Budget[];
}

export interface Exclusion {
  whenIntentHas: string[];
  dropTags: string[];
  dropCapabilities: string[];
}

export interface ArgumentRule {
  /** A name, or a pattern with `*`. */
  capability: string;
  /** A CEL expression over `params` and `caller`. */
  require: string;
  message?: string;
}

/** The calls that need a person's approval: those that meet every field which is set. */
export interface ApprovalRule {
  /** A name, or a pattern with `*`. */
  capability?: string;
  effect?: Effect;
  /** A CEL expression over `params` and `caller`. */
  when?: string;
}

export interface Policy {
  roles: Record<string, Omit<Grants, "roles">>;
  agents: Record<string, AgentPolicy>;
  /** Budgets of the tenant as a whole. */
  budgets: Budget[];
  aliases: Record<string, string[]>;
  exclusions: Exclusion[];
  rules: ArgumentRule[];
  /** Absent when there are none. */
  masks?: Mask[];
  /** Absent when there are none. */
  approvals?: ApprovalRule[];
}

/** Fields that an admin sets on capabilities, whoever declares them. Lists and aliases add to the declared ones. */
export interface Overlay {
  /** A name, or a pattern with `*`. */
  match: string;
  fields: Partial<
    Omit<CapabilitySpec, "name" | "effectInferred" | "access"> &
      Pick<OfferSpec, "aliases" | "forbiddenParams" | "idempotent" | "requiresTicket" | "costPerCall"> &
      Pick<OfferSpec, "timeoutMs" | "maxAttempts" | "qps" | "maxConcurrency"> & { auth: Partial<AccessRule> }
  >;
}

export interface SourceFile {
  /** Shown in error messages. */
  name: string;
  /** YAML, JSON or JSON Lines. */
  text: string;
}

export interface LoadedFiles {
  declarations: Declaration[];
  /** All policy documents of the files, merged; absent if there were none. */
  policy?: Policy;
  /** Of all overlay documents; absent if there were none. */
  overlays?: Overlay[];
}
