import { type HttpRequest, type HttpResponse, header, send } from "../../api/http.js";

export const RPC_PATH = /^\/reach\.v1\.\w+\/\w+$/;
export const REST_ONLY =
  "This is a Link, which serves REST only, under /v1/. Point the SDKs and the CLI at the Reach server itself.";

const GRPC_UNIMPLEMENTED = "12";
const END_OF_STREAM = 2;

/** Each protocol shows a reason to its user only if the reason comes in that protocol's own form. */
export function refuseRpc(request: HttpRequest, response: HttpResponse): void {
  const type = header(request, "content-type") ?? "";
  const error = { code: "unimplemented", message: REST_ONLY };
  request.resume();
  if (type.startsWith("application/grpc")) {
    response.writeHead(200, { "content-type": type, "grpc-status": GRPC_UNIMPLEMENTED, "grpc-message": REST_ONLY });
    response.end();
  } else if (type.startsWith("application/connect+")) {
    const end = Buffer.from(JSON.stringify({ error }));
    const prefix = Buffer.from([END_OF_STREAM, 0, 0, 0, 0]);
    prefix.writeUInt32BE(end.length, 1);
    response.writeHead(200, { "content-type": type });
    response.end(Buffer.concat([prefix, end]));
  } else {
    send(response, 404, JSON.stringify(error));
  }
}
