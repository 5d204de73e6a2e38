import { RefusalSchema } from "../../../gen/reach/v1/errors_pb.js";
import {
  AnswerRequestSchema,
  CallErrorSchema,
  CancelResponseSchema,
  GetSignedReceiptResponseSchema,
  InvokeRequestSchema,
  ProgressSchema,
  ReceiptSchema,
} from "../../../gen/reach/v1/invoke_pb.js";
import { ListRequestSchema, ListResponseSchema } from "../../../gen/reach/v1/registry_pb.js";
import { RouteRequestSchema, RouteResponseSchema } from "../../../gen/reach/v1/router_pb.js";
import { VERSION } from "../../base/version.js";
import type { Route } from "../admission/admit.js";
import { type HttpRequest, send } from "../http.js";
import { Components, object, ref, type Schema } from "./openapi-schemas.js";

export interface OpenApiParts {
  /** Where the request's client reaches this server. */
  publicUrl: (request: HttpRequest) => string;
}

export function openApiRoutes(parts: OpenApiParts): Route[] {
  let description: object | undefined;
  return [
    {
      method: "GET",
      path: "/openapi.json",
      kind: "anonymous",
      handle(request, response) {
        description ??= describeRest();
        send(response, 200, JSON.stringify({ ...description, servers: [{ url: parts.publicUrl(request) }] }));
      },
    },
  ];
}

const json = (schema: Schema) => ({ content: { "application/json": { schema } } });
const body = (schema: Schema) => ({ required: true, ...json(schema) });
const answer = (description: string, schema: Schema) => ({ description, ...json(schema) });
const inQuery = (properties: Record<string, Schema>) =>
  Object.entries(properties).map(([name, schema]) => ({ name, in: "query", schema }));

function operation(operationId: string, summary: string, input: object, responses: object): object {
  const refused = answer("A refusal: this send started nothing, unless it is `acceptance_unknown`.", ref("Refusal"));
  return { operationId, summary, ...input, responses: { ...responses, default: refused } };
}

function describeRest(): object {
  const components = new Components();
  const text = { type: "string" };
  const flag = { type: "boolean" };
  const receipt = components.add(ReceiptSchema, ["request_id", "call_id", "tool_id", "status", "may_have_run"]);
  const request = {
    ...components.properties(InvokeRequestSchema),
    params: { type: "object", additionalProperties: true },
    preferred_tool: { ...text, description: "Another spelling of `capability`." },
  };
  const error = {
    ...components.properties(RefusalSchema, ["reason", "candidates", "fields"]),
    message: text,
    retry_after_ms: { type: "number" },
  };
  Object.assign(components.schemas, {
    Request: { ...object(request), additionalProperties: false },
    RouteRequest: {
      ...object({ ...request, ...components.properties(RouteRequestSchema, ["as_agent", "limit"]) }),
      additionalProperties: false,
    },
    Refusal: object(
      {
        request_id: { type: ["string", "null"] },
        error: { ...object(error, ["reason", "message"]), additionalProperties: text },
      },
      ["request_id", "error"],
    ),
    Report: object({
      status: { ...text, enum: ["running", "success", "failed", "cancelled"] },
      content: { description: "The result: any JSON value." },
      error: { anyOf: [text, components.add(CallErrorSchema)] },
      progress: components.add(ProgressSchema),
      cost: { type: ["string", "number"] },
      call_id: text,
      request_id: text,
    }),
  });
  const requestId = { name: "request_id", in: "path", required: true, schema: text };
  const call = { requestBody: body(ref("Request")) };
  const cancelled = { allOf: [receipt, object({ cancel: components.properties(CancelResponseSchema).outcome ?? {} })] };
  const answered = {
    ...components.properties(AnswerRequestSchema, ["question_id", "action"]),
    content: { type: "object", additionalProperties: true },
  };

  const paths = {
    "/v1/route": {
      post: operation(
        "route",
        "Decide which capability a request would reach, and run nothing",
        { requestBody: body(ref("RouteRequest")) },
        { 200: answer("The decision.", components.add(RouteResponseSchema, ["decision", "matcher", "candidates"])) },
      ),
    },
    "/v1/invoke": {
      post: operation("invoke", "Call a capability, by intent or by name, and wait for its result", call, {
        200: answer("The call succeeded.", receipt),
        202: answer("The wait ended or the call asks a question, and the call goes on.", receipt),
        424: answer("The call failed or was cancelled, or its outcome is unknown.", receipt),
      }),
    },
    "/v1/dispatch": {
      post: operation("dispatch", "Queue a call, and do not wait for it", call, {
        202: answer("The receipt so far.", receipt),
      }),
    },
    "/v1/calls/{request_id}": {
      get: operation(
        "getCall",
        "Read the receipt of one of your calls, waiting up to timeout_ms for its end",
        { parameters: [requestId, ...inQuery(components.properties(InvokeRequestSchema, ["timeout_ms"]))] },
        { 200: answer("The receipt.", receipt) },
      ),
    },
    "/v1/calls/{request_id}/signed-receipt": {
      get: operation(
        "getSignedReceipt",
        "Have the receipt of a call that has ended signed, so that it can be verified offline",
        { parameters: [requestId] },
        { 200: answer("The signed receipt.", components.add(GetSignedReceiptResponseSchema, ["signed_receipt"])) },
      ),
    },
    "/v1/calls/{request_id}/cancel": {
      post: operation(
        "cancelCall",
        "End a queued call, or ask a running one to stop",
        { parameters: [requestId] },
        { 200: answer("The receipt, and what came of the cancel.", cancelled) },
      ),
    },
    "/v1/calls/{request_id}/answer": {
      post: operation(
        "answerCall",
        "Answer the question in a call's receipt",
        { parameters: [requestId], requestBody: body(object(answered, ["question_id"])) },
        {
          200: answer("The receipt, and whether the answer counted.", { allOf: [receipt, object({ applied: flag })] }),
        },
      ),
    },
    "/v1/capabilities": {
      get: operation(
        "listCapabilities",
        "List the capabilities that you may see",
        { parameters: inQuery(components.properties(ListRequestSchema)) },
        { 200: answer("One page.", components.add(ListResponseSchema, ["capabilities", "next_page_token"])) },
      ),
    },
    "/v1/callback": {
      post: operation(
        "report",
        "Report an asynchronous endpoint's progress or result",
        { security: [{ callToken: [] }], requestBody: body(ref("Report")) },
        { 200: answer("Whether it counted.", object({ applied: flag, running: flag, cancel_requested: flag })) },
      ),
    },
  };
  const bearer = (description: string) => ({ type: "http", scheme: "bearer", description });
  return {
    openapi: "3.1.0",
    info: { title: "Agent-Reach", version: VERSION },
    security: [{ token: [] }],
    paths,
    components: {
      schemas: components.schemas,
      securitySchemes: {
        token: bearer("An agent's token."),
        callToken: bearer("The one-call token that the endpoint was given."),
      },
    },
  };
}
