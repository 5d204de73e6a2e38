import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ConsoleService } from "../../../gen/reach/v1/console_pb.js";
import { type ConsoleSignInParts, createSignInCode, redeemSignInCode } from "../../access/console-sign-in.js";
import { implement, type RpcMethod } from "./service.js";

export type ConsoleServiceParts = ConsoleSignInParts;

export function consoleService(parts: ConsoleServiceParts, traceUrl: string | undefined): RpcMethod[] {
  return implement(
    ConsoleService,
    {
      async createSignInCode(_, { principal }) {
        return { code: await createSignInCode(parts, principal) };
      },
      async signIn({ code }) {
        const { token, expiresAt } = await redeemSignInCode(parts, code);
        return { token, expiresAt: timestampFromMs(expiresAt) };
      },
      getSettings: () => ({ traceUrl }),
    },
    { createSignInCode: { kind: "work" }, signIn: { kind: "anonymous" } },
  );
}
