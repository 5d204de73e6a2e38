export type { Attempt, Check } from "../../gen/reach/v1/callback_pb.js";
export type { Candidate, FieldProblem, Reason } from "../base/errors.js";
export { ExactNumber } from "../base/json.js";
export type { ReceiptClaims } from "../base/signed-receipt.js";
export type { Effect, SourceFile } from "../declarations/types.js";
export { type StatementCheck, type VerifiedCaller, verifyCallerStatement } from "./caller-statement.js";
export type { ApplyOptions, ApplyResult, Capability, CapabilityFilter, FeedbackResult } from "./catalogue.js";
export { type NewEvent, ReachClient } from "./client.js";
export { type ClientOptions, Connection, type SendOptions, type Services } from "./connection.js";
export type { ContextClient, Snapshot } from "./context.js";
export type { Difference, DiffOptions, DiffResult, IntentOutcome } from "./diff.js";
export type { EraseRequest, Erasure, ErasureCall, ErasureCounts } from "./erasure.js";
export {
  AbortError,
  AcceptanceUnknownError,
  CallFailedError,
  GapError,
  InputRequiredError,
  ReachError,
  RefusedError,
  UnreachableError,
  WaitEndedError,
} from "./errors.js";
export type { NewQuestion } from "./provider/ask.js";
export { type AttemptControl, type Execute, HandlerError } from "./provider/attempt.js";
export type { AnswerCheck } from "./provider/check.js";
export type {
  CheckAnswer,
  CheckHandler,
  Handler,
  IncomingCall,
  IncomingCheck,
  ProvidedDeclaration,
} from "./provider/handler.js";
export type { AttemptKey, AttemptResult, Inbox, InboxEntry } from "./provider/inbox.js";
export { type CloseOptions, type Instance, type InstanceOptions, startInstance } from "./provider/instance.js";
export type { ProvideOptions, Provider } from "./provider/provide.js";
export { type ReceiptCheck, type VerifiedReceipt, verifyReceipt } from "./signed-receipt.js";
export type { Feed, FeedOptions } from "./streams.js";
export type { TokenSource } from "./transport.js";
export type {
  Answer,
  AnswerResult,
  CallHandle,
  CallRef,
  CallRequest,
  CallStatus,
  CancelResult,
  Choose,
  Logger,
  NewAnswer,
  OnQuestion,
  Question,
  ReachEvent,
  Receipt,
  ResultOptions,
  RevealedCall,
  RouteRequest,
  RouteResult,
  WaitOptions,
} from "./types.js";
export { decodeValue as parse, encodeValue as stringify } from "./values.js";
