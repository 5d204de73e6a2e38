import { randomBytes } from "node:crypto";
import { type ClientMetadata, errors } from "oidc-provider";
import { z } from "zod";
import type { Keys } from "../../access/keys.js";
import { CLI_CLIENT } from "../../access/sign-ins/cli-client.js";
import { CLIENT_AUTH_METHODS } from "./metadata.js";

const LONGEST_NAME = 100;
/** The id travels in URLs, which proxies cut at about 8 KB. */
const LONGEST_ID = 2000;
const REGISTERED = /^dyn_([\w-]{8})([\w-]+)$/;

/** All that Reach takes from a client's description. It follows none of the links that the rest may hold. */
const description = z.object({
  redirect_uris: z.array(z.string().max(1000)).min(1).max(20),
  client_name: z.string().nullish().transform(plainName),
  token_endpoint_auth_method: z
    .enum(CLIENT_AUTH_METHODS)
    .nullish()
    .transform((method) => method ?? "none"),
});

type Description = z.output<typeof description>;

function plainName(name: string | null | undefined): string | undefined {
  const words = name?.replace(/[\p{C}\p{Z}]+/gu, " ").trim();
  return words ? [...words].slice(0, LONGEST_NAME).join("") : undefined;
}

export function readDescription(given: unknown): Description {
  const parsed = description.safeParse(given);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues as [z.core.$ZodIssue];
  throw new errors.InvalidClientMetadata(`${path.join(".") || "the client's description"}: ${message}`);
}

export const CLI_METADATA: ClientMetadata = {
  client_id: CLI_CLIENT.id,
  client_name: "reach login",
  redirect_uris: [`http://127.0.0.1${CLI_CLIENT.callbackPath}`],
};

/**
 * A registration is written into the client's id and stored nowhere, so no number of them fills a store or pushes
 * out another. Anyone may register, so the id needs no signature.
 */
export function newClientId(given: unknown): string {
  const { redirect_uris, client_name, token_endpoint_auth_method } = readDescription(given);
  const packed = Buffer.from(JSON.stringify([token_endpoint_auth_method, client_name, ...redirect_uris]));
  const id = `dyn_${randomBytes(6).toString("base64url")}${packed.toString("base64url")}`;
  if (id.length <= LONGEST_ID) return id;
  throw new errors.InvalidClientMetadata("redirect_uris and client_name are too long; keep them within 1400 bytes");
}

export function registeredClient(keys: Keys, id: string): ClientMetadata | undefined {
  const packed = id.length <= LONGEST_ID && REGISTERED.exec(id)?.[2];
  if (!packed) return undefined;
  try {
    const [method, client_name, ...redirect_uris] = JSON.parse(Buffer.from(packed, "base64url").toString());
    const client = {
      ...readDescription({ token_endpoint_auth_method: method, client_name, redirect_uris }),
      client_id: id,
    };
    if (client.token_endpoint_auth_method === "none") return client;
    return { ...client, client_secret: keys.pseudonym(`client-secret/${id}`), client_secret_expires_at: 0 };
  } catch {
    return undefined;
  }
}
