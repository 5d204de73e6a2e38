import { createRegistry, type DescFile, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError, type ConnectRouter } from "@connectrpc/connect";
import { Health, HealthCheckResponse_ServingStatus as Serving } from "../../../gen/grpc/health/v1/health_pb.js";
import {
  ServerReflection,
  type ServerReflectionRequest,
  type ServerReflectionResponseSchema,
} from "../../../gen/grpc/reflection/v1/reflection_pb.js";
import { ServerReflection as AlphaReflection } from "../../../gen/grpc/reflection/v1alpha/reflection_pb.js";
import { pause } from "../../base/time.js";

type Answer = MessageInitShape<typeof ServerReflectionResponseSchema>["messageResponse"];

/** grpc.health.v1 and server reflection, for the services that the router already has. They need no token. */
export function addStandardServices(
  router: ConnectRouter,
  parts: { notReady: () => string | undefined; draining: AbortSignal },
): void {
  const services = [
    ...new Set(router.handlers.map((handler) => handler.service)),
    Health,
    ServerReflection,
    AlphaReflection,
  ];
  const names: string[] = services.map((service) => service.typeName);
  const withImports = (file: DescFile): DescFile[] => [...new Set([file, ...file.dependencies.flatMap(withImports)])];
  const files = [...new Set(services.flatMap((service) => withImports(service.file)))];
  const registry = createRegistry(...files);

  function statusOf(service: string): Serving {
    if (service && !names.includes(service)) return Serving.SERVICE_UNKNOWN;
    return parts.notReady() ? Serving.NOT_SERVING : Serving.SERVING;
  }
  router.service(Health, {
    check({ service }) {
      const status = statusOf(service);
      if (status === Serving.SERVICE_UNKNOWN) throw new ConnectError("There is no such service.", Code.NotFound);
      return { status };
    },
    async *watch({ service }, { signal }) {
      let sent: Serving | undefined;
      do {
        const status = statusOf(service);
        if (status !== sent) yield { status };
        sent = status;
      } while (!parts.draining.aborted && (await pause(250, signal)));
    },
  });

  function answer({ messageRequest: asked }: ServerReflectionRequest): Answer {
    if (asked.case === "listServices")
      return { case: "listServicesResponse", value: { service: names.map((name) => ({ name })) } };
    let file: DescFile | undefined;
    if (asked.case === "fileByFilename") file = files.find(({ proto }) => proto.name === asked.value);
    // A method is found through its service.
    if (asked.case === "fileContainingSymbol")
      file = (registry.get(asked.value) ?? registry.get(asked.value.replace(/\.\w+$/, "")))?.file;
    if (!file) return { case: "errorResponse", value: { errorCode: Code.NotFound, errorMessage: "Not found." } };
    const fileDescriptorProto = withImports(file).map(({ proto }) => toBinary(FileDescriptorProtoSchema, proto));
    return { case: "fileDescriptorResponse", value: { fileDescriptorProto } };
  }
  async function* serverReflectionInfo(requests: AsyncIterable<ServerReflectionRequest>) {
    for await (const request of requests) yield { validHost: request.host, messageResponse: answer(request) };
  }
  router.service(ServerReflection, { serverReflectionInfo });
  // The two versions have the same messages.
  router.service(AlphaReflection, { serverReflectionInfo: serverReflectionInfo as never });
}
