import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ConsoleService } from "../../../gen/reach/v1/console_pb.js";
import { createSignInCode, redeemSignInCode } from "../../access/console-sign-in.js";
import type { Domain } from "../domain.js";
import { implement, type RpcMethod } from "./service.js";

export function consoleService(domain: Domain, traceUrl: string | undefined): RpcMethod[] {
  return implement(
    ConsoleService,
    {
      async createSignInCode(_, { principal }) {
        const code = await createSignInCode(domain.directory, principal);
        await domain.audit(principal, { action: "console.sign_in", subject: principal.agent });
        return { code };
      },
      async signIn({ code }) {
        const { token, expiresAt } = await redeemSignInCode(domain.directory, code);
        return { token, expiresAt: timestampFromMs(expiresAt) };
      },
      getSettings: () => ({ traceUrl }),
    },
    { createSignInCode: { kind: "work" }, signIn: { kind: "anonymous" } },
  );
}
