import { create } from "@bufbuild/protobuf";
import { AnswerAction, type AnswerRequest, AnswerRequestSchema } from "../../gen/reach/v1/invoke_pb.js";
import { isJsonObject, type JsonObject } from "../base/json.js";
import type { Answer } from "../base/question.js";
import { invalidField, toMessage } from "./rest/bodies.js";

export type GivenAnswer = Answer & { questionId: string };

export function toAnswer({ questionId, action }: AnswerRequest, content: JsonObject | undefined): GivenAnswer {
  if (action) return { questionId, action: AnswerAction[action].toLowerCase() as Answer["action"], content };
  if (!content) throw invalidField("action", "is required when there is no content");
  return { questionId, action: "accept", content };
}

/** Reads `{question_id, action, content}`, as REST and MCP spell an answer. */
export function readAnswer({ content = null, request_id: _, call_id: __, ...fields }: JsonObject): GivenAnswer {
  if (content !== null && !isJsonObject(content)) throw invalidField("content", "must be an object");
  // The call is named elsewhere, and the message only has to be valid.
  const message = create(AnswerRequestSchema, { call: { case: "callId", value: "" } });
  return toAnswer(toMessage(AnswerRequestSchema, fields, ["content"], message), content ?? undefined);
}
