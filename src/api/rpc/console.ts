import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ConsoleService } from "../../../gen/reach/v1/console_pb.js";
import {
  type ConsoleSignInParts,
  createSignInCode,
  finishAtIssuer,
  redeemSignInCode,
} from "../../access/console-sign-in.js";
import { type ClientConsentParts, decideRequest, describeRequest } from "../../access/sign-ins/client-consent.js";
import { Refusal } from "../../base/errors.js";
import { implement, type RpcMethod } from "./service.js";

export type ConsoleServiceParts = ConsoleSignInParts & ClientConsentParts & { configuredUrl: string | undefined };

export function consoleService(parts: ConsoleServiceParts, traceUrl: string | undefined): RpcMethod[] {
  function addressOf(consoleUrl: string): string {
    const address = parts.configuredUrl ?? URL.parse(consoleUrl)?.origin;
    if (address) return address;
    throw new Refusal("invalid_request", "console_url is not a URL.");
  }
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
      listIssuers: () => ({ issuers: parts.issuers.all, publicUrl: parts.configuredUrl }),
      beginIssuerSignIn: ({ issuer, consoleUrl }) => parts.issuers.begin(issuer, addressOf(consoleUrl)),
      async finishIssuerSignIn({ issuer, consoleUrl, verifier, answer }) {
        const { token, expiresAt } = await finishAtIssuer(parts, issuer, addressOf(consoleUrl), verifier, answer);
        return { token, expiresAt: timestampFromMs(expiresAt) };
      },
      getClientRequest({ request: signed }, { principal }) {
        const { request, until } = describeRequest(parts, principal, signed);
        const { clientName, mcpOnly, params } = request;
        const documentHost = URL.parse(params.client_id)?.host;
        return { clientName, documentHost, redirectUri: params.redirect_uri, mcpOnly, until: timestampFromMs(until) };
      },
      async decideClientRequest({ request, allow }, { principal }) {
        return { path: await decideRequest(parts, principal, request, allow) };
      },
      getSettings: () => ({ traceUrl }),
    },
    {
      createSignInCode: { kind: "work" },
      signIn: { kind: "anonymous" },
      listIssuers: { kind: "anonymous" },
      beginIssuerSignIn: { kind: "anonymous" },
      finishIssuerSignIn: { kind: "anonymous" },
      decideClientRequest: { kind: "work" },
    },
  );
}
