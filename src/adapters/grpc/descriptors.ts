import {
  create,
  createFileRegistry,
  type DescMethod,
  type FileRegistry,
  fromBinary,
  type MessageInitShape,
  toBinary,
} from "@bufbuild/protobuf";
import { type FileDescriptorProto, FileDescriptorProtoSchema, FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { type Client, type Metadata, status } from "@grpc/grpc-js";
import {
  ServerReflectionRequestSchema,
  ServerReflectionResponseSchema,
} from "../../../gen/grpc/reflection/v1/reflection_pb.js";
import { messageOf } from "../../base/errors.js";
import { EndpointError } from "../outcomes.js";
import { exchange } from "./exchange.js";
import { linkTypeNames } from "./type-names.js";

export interface Method {
  desc: DescMethod;
  registry: FileRegistry;
}

type Question = MessageInitShape<typeof ServerReflectionRequestSchema>["messageRequest"];

const REFLECTION_MS = 10_000;
export const MAX_DESCRIPTOR_BYTES = 4 * 1024 * 1024;
const MAX_FILES = 500;

export function methodInSet(descriptorSet: string, name: string): Method {
  return methodIn(name, () => fromBinary(FileDescriptorSetSchema, Buffer.from(descriptorSet, "base64")).file);
}

export async function methodByReflection(client: Client, metadata: Metadata, name: string): Promise<Method> {
  const files = new Map<string, FileDescriptorProto>();
  const signal = AbortSignal.timeout(REFLECTION_MS);
  let question: Question = { case: "fileContainingSymbol", value: name.split("/")[0] as string };
  for (let asked = 0; question && asked < MAX_FILES; asked++) {
    for (const file of await ask(client, metadata, question, signal))
      if (!files.has(file.name)) files.set(file.name, file);
    question = nextQuestion(files);
  }
  return methodIn(name, () => [...files.values()]);
}

function nextQuestion(files: Map<string, FileDescriptorProto>): Question {
  const file = [...files.values()].flatMap((it) => it.dependency).find((it) => !files.has(it));
  if (file !== undefined) return { case: "fileByFilename", value: file };
  const [symbol] = linkTypeNames([...files.values()]);
  return symbol === undefined ? undefined : { case: "fileContainingSymbol", value: symbol };
}

async function ask(
  client: Client,
  metadata: Metadata,
  question: Question,
  signal: AbortSignal,
): Promise<FileDescriptorProto[]> {
  const request = create(ServerReflectionRequestSchema, { messageRequest: question });
  const message = toBinary(ServerReflectionRequestSchema, request);
  // The two versions differ only in their name.
  for (const version of ["v1", "v1alpha"]) {
    const path = `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`;
    const limits = { timeoutMs: REFLECTION_MS, maxBytes: MAX_DESCRIPTOR_BYTES, signal };
    const reply = await exchange(client, { path, message, metadata, ...limits });
    if (reply.status.code === status.UNIMPLEMENTED) continue;
    const [first] = reply.messages;
    if (!first) throw new Error(`reflection failed with ${status[reply.status.code]}: ${reply.status.details}`);
    const answer = fromBinary(ServerReflectionResponseSchema, first).messageResponse;
    if (answer.case !== "fileDescriptorResponse")
      throw new EndpointError(`The server does not know ${question?.value}.`);
    return answer.value.fileDescriptorProto.map((bytes) => fromBinary(FileDescriptorProtoSchema, bytes));
  }
  throw new EndpointError("The server has no reflection. Turn that on, or give the endpoint a descriptor_set.");
}

function methodIn(name: string, read: () => FileDescriptorProto[]): Method {
  const [serviceName = "", methodName] = name.split("/");
  let registry: FileRegistry;
  try {
    const files = new Map(read().map((file) => [file.name, file]));
    const qualified = (file: FileDescriptorProto, it: string): string => (file.package ? `${file.package}.${it}` : it);
    const home = [...files.values()].find((file) =>
      file.service.some((it) => qualified(file, it.name) === serviceName),
    );
    if (!home) throw new Error(`they do not describe the service ${serviceName}`);
    registry = createFileRegistry(home, (path) => files.get(path));
  } catch (error) {
    throw new EndpointError(`The descriptors for ${name} cannot be used: ${messageOf(error)}`);
  }
  const methods = registry.getService(serviceName)?.methods ?? [];
  const desc = methods.find((it) => it.name === methodName);
  if (!desc) {
    throw new EndpointError(
      `${serviceName} has no method ${methodName}, only ${methods.map((it) => it.name).join(", ")}.`,
    );
  }
  if (desc.proto.clientStreaming)
    throw new EndpointError(`${name} expects a stream of messages, but a call can send only one.`);
  return { desc, registry };
}
