import type { JsonObject } from "./json.js";

/** The HTTP status of each reason for a refusal. proto/reach/v1/errors.proto says what each one means. */
export const HTTP_STATUS = {
  unauthenticated: 401,
  permission_denied: 403,
  invalid_request: 400,
  no_match: 404,
  ambiguous: 409,
  invalid_params: 400,
  forbidden_param: 400,
  masked_param: 400,
  request_id_reused: 409,
  no_provider: 503,
  rate_limited: 429,
  budget_exceeded: 429,
  ticket_required: 403,
  connection_required: 403,
  too_large: 413,
  overloaded: 503,
  index_unavailable: 503,
  store_unavailable: 503,
  acceptance_unknown: 503,
  not_found: 404,
  invalid_declaration: 400,
  internal: 500,
} as const;

export type Reason = keyof typeof HTTP_STATUS;

/** One thing wrong with a request's params or with a declaration. */
export interface FieldProblem {
  /** A path such as `items[0].sku`; empty for the whole document. */
  field: string;
  message: string;
  /** The likely fix: a key's right spelling, or a value found in the intent. */
  suggestion?: string;
  file?: string;
  line?: number;
}

/** A capability that a request may have meant. */
export interface Candidate {
  capability: string;
  confidence: number;
  description: string;
  effect: "read" | "write" | "destructive";
  inputSchema?: JsonObject;
  online: boolean;
  /** Whether the request's params fit; absent when it gave none. */
  fits?: boolean;
}

export interface RefusalDetails {
  candidates?: Candidate[];
  fields?: FieldProblem[];
  retryAfterMs?: number;
  /** Further facts for programs, under snake_case keys. */
  metadata?: Record<string, string>;
}

/** A request that Reach turned down. Its message and details go to the client; its cause only to the log. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  requestId: string | undefined;

  constructor(
    readonly reason: Reason,
    message: string,
    readonly details: RefusalDetails = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A problem that the person who ran a command can fix. It is printed as one line, with no stack trace. */
export class UserError extends Error {
  override readonly name = "UserError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Opens the last sentence of an `ambiguous` refusal. The CLI gives its own instruction in place of that sentence. */
export const HOW_TO_CONFIRM = " To confirm, send the same request again, under the same request_id, with";
