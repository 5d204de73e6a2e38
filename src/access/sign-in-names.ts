import { hash } from "node:crypto";

/** Starts the name of every agent of an issuer that has no `agent_prefix`. No token can have such a name. */
export const OIDC_AGENT_PREFIX = "oidc:";

const LONGEST_NAME = 200;
export const LONGEST_PREFIX = 150;
/** No UTF-8 holds the byte FF, so no whole subject is written with this. */
const SHORTENED = "+FF";

/** What a name cannot hold, and a `+` that could be read as an escape. */
const NOT_IN_NAME = /[^\p{L}\p{M}\p{N}_.:@+-]|\+(?=[0-9A-F]{2})/gu;

function escapeBytes(character: string): string {
  return Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "+$&");
}

function fit(text: string, room: number): string {
  const characters = [...text];
  if (characters.length <= room) return text;
  const digest = SHORTENED + hash("sha256", text).slice(0, 32);
  return characters.slice(0, room - digest.length).join("") + digest;
}

/** Writes each byte of what a name cannot hold as `+` and two hex digits. No two texts give the same result. */
export function escapeName(text: string): string {
  return text.replace(NOT_IN_NAME, escapeBytes);
}

export function agentPrefixOf({ issuer, agent_prefix }: { issuer: string; agent_prefix?: string }): string {
  if (agent_prefix !== undefined) return agent_prefix;
  // With no colon left in it, one issuer's prefix never starts another's.
  const address = escapeName(issuer.replace(/^https:\/\/|\/$/g, "")).replaceAll(":", escapeBytes);
  return `${OIDC_AGENT_PREFIX}${fit(address, 100)}:`;
}

export function agentNameOf(prefix: string, subject: string): string {
  return prefix + fit(escapeName(subject), LONGEST_NAME - [...prefix].length);
}
