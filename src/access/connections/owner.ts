import { hash } from "node:crypto";
import type { Identity, Principal, SignInIdentity } from "../principal.js";
import type { Rights } from "../rights.js";

/**
 * Whose connections a principal uses. They belong to a person or to one token, and never to an agent's name, which an
 * admin can give to anyone.
 */
export function ownerIdOf({ person, tokenId }: Principal): string {
  return hash("sha256", JSON.stringify(person ? [person.issuer, person.subject] : [tokenId])).slice(0, 32);
}

/** The identity that a connection keeps. It outlasts the sign-in that made it, but not a revocation of the person. */
export function lastingIdentityOf({ identity }: Principal): string {
  const who: Identity = JSON.parse(identity);
  if (!("issuer" in who)) return JSON.stringify({ token: who.token, tenant: who.tenant } satisfies Identity);
  const { issuer, tenant, agent, subject, issuedAt, expiresAt } = who;
  return JSON.stringify({ issuer, tenant, agent, subject, issuedAt, expiresAt, roles: [] } satisfies SignInIdentity);
}

export function isRemoved(rights: Rights, lastingIdentity: string): boolean {
  return rights.resolve(lastingIdentity) === undefined;
}
