import { hash, randomBytes } from "node:crypto";
import { Refusal } from "../../base/errors.js";
import { type DirectoryWrite, WRITE_LIMITS } from "../../stores/directory.js";
import type { SealedDirectory } from "../../stores/sealing/sealed-directory.js";
import type { Audit } from "../audit.js";
import { type Identity, type Principal, visibleAgent } from "../principal.js";
import type { Rights } from "../rights.js";
import { endOf, identityTextOf, SIGN_IN_KEY, type SignInRecord } from "./records.js";

/** How many console tabs, and how many clients, one agent has signed in. One more ends the one renewed longest ago. */
const MOST_OF_A_KIND = 20;
/** What one sign-in counts as, against an allowance as large as that of the tenant's tokens. */
const SIGN_IN_BYTES = 1024;

export type NewSignIn = Omit<SignInRecord, "id" | "createdAt" | "accessTokens">;

export type WhichSignIns = { id: string } | { agent: string } | "current";

export function clientNameOf({ grant }: SignInRecord): string {
  return grant?.clientName ?? "the console";
}

/** The identity behind a principal, without the sign-in through which it came. */
export function baseIdentityOf(principal: Principal): Identity {
  const { signIn: _, ...identity }: Identity = JSON.parse(principal.identity);
  return identity;
}

/** The refresh token with which Reach can ask the issuer about a sign-in's person. */
export interface IssuerToken {
  token: string;
  revision: number;
}

/** Starts, lists and ends sign-ins. */
export class SignIns {
  constructor(
    private readonly directory: SealedDirectory,
    private readonly rights: Rights,
    private readonly audit: Audit,
    private readonly tenantBytes: number,
  ) {}

  async startConsole(fields: NewSignIn, issuerToken?: string): Promise<{ token: string; expiresAt: number }> {
    const token = `reach_console_${randomBytes(32).toString("base64url")}`;
    const { expiresAt } = fields;
    await this.start(fields, issuerToken, [{ hash: hash("sha256", token), expiresAt }]);
    return { token, expiresAt };
  }

  async start(
    fields: NewSignIn,
    issuerToken?: string,
    accessTokens: SignInRecord["accessTokens"] = [],
  ): Promise<SignInRecord> {
    const record = { ...fields, id: `sin_${randomBytes(8).toString("hex")}`, createdAt: Date.now(), accessTokens };
    const { tenant } = record.identity;
    const most = Math.floor(this.tenantBytes / SIGN_IN_BYTES);
    if (this.rights.signIns.all(tenant).length >= most) {
      const message = `The tenant has ${most} sign-ins, which is what access.tenant_token_bytes allows. End some.`;
      throw new Refusal("too_large", message);
    }
    await this.directory.write({ put: putsOf(record, issuerToken) });
    const revisionOf = ({ id }: SignInRecord): number => this.directory.get(SIGN_IN_KEY.record(id))?.revision ?? 0;
    const alike = this.rights.signIns
      .all(tenant)
      .filter(({ agent, grant }) => agent === record.agent && !grant === !record.grant)
      .sort((a, b) => Number(this.works(b)) - Number(this.works(a)) || revisionOf(b) - revisionOf(a));
    await this.delete(alike.slice(MOST_OF_A_KIND));
    const principal = this.principalOf(record);
    if (principal) await this.audit(principal, { action: "sign_in.start", ...audited(record) });
    return record;
  }

  /** Replaces a record, unless it has been ended or `change` gives nothing. Gives what was written. */
  async update(
    id: string,
    change: (record: SignInRecord) => SignInRecord | undefined,
    issuerToken?: string,
  ): Promise<SignInRecord | undefined> {
    const key = SIGN_IN_KEY.record(id);
    for (let entry = this.directory.get(key); entry; entry = this.directory.get(key)) {
      const changed = change(JSON.parse(entry.value));
      const expect = [{ key, revision: entry.revision }];
      if (!changed || (await this.directory.write({ expect, put: putsOf(changed, issuerToken) }))) return changed;
    }
    return undefined;
  }

  issuerTokenOf(id: string): IssuerToken | undefined {
    const entry = this.directory.getSecret(SIGN_IN_KEY.issuerToken(id));
    return entry && { token: JSON.parse(entry.value), revision: entry.revision };
  }

  principalOf(record: SignInRecord): Principal | undefined {
    return this.rights.resolve(identityTextOf(record));
  }

  /** Neither it nor its token has expired or been revoked. */
  works(record: SignInRecord): boolean {
    return Math.min(endOf(record), this.principalOf(record)?.expiresAt ?? 0) > Date.now();
  }

  /** An admin gets the tenant's, and any other agent its own. The newest comes first. */
  async list(principal: Principal, asked?: string): Promise<SignInRecord[]> {
    const agent = visibleAgent(principal, asked);
    return (await this.#of(principal.tenant, agent))
      .filter((record) => record.accessTokens.length > 0 && this.works(record))
      .sort((a, b) => b.createdAt - a.createdAt);
  }

  async end(principal: Principal, which: WhichSignIns): Promise<string[]> {
    const records = await this.#chosen(principal, which);
    if (!principal.operator && records.some((record) => this.principalOf(record)?.operator))
      throw new Refusal("permission_denied", "Only the operator may end the operator's sign-ins.");
    const working = records.filter((record) => this.works(record));
    await this.delete(records);
    await this.audit(principal, ...working.map((record) => ({ action: "sign_in.end", ...audited(record) })));
    return working.map(({ id }) => id);
  }

  /** Ends a sign-in that no agent asked to end. */
  async endBecause(id: string, why: string): Promise<void> {
    const record = this.rights.signIns.get(id);
    if (!record) return;
    const principal = this.principalOf(record);
    await this.delete([record]);
    if (principal) await this.audit(principal, { action: "sign_in.end", ...audited(record, why) });
  }

  async delete(records: SignInRecord[]): Promise<void> {
    const keys = records.flatMap(({ id }) => [SIGN_IN_KEY.record(id), SIGN_IN_KEY.issuerToken(id)]);
    while (keys.length > 0) await this.directory.write({ delete: keys.splice(0, WRITE_LIMITS.operations) });
  }

  async #chosen(principal: Principal, which: WhichSignIns): Promise<SignInRecord[]> {
    if (which === "current") return [this.rights.signIns.get(principal.signIn ?? "") ?? []].flat();
    if ("agent" in which) return this.#of(principal.tenant, visibleAgent(principal, which.agent));
    const found = (await this.#of(principal.tenant, visibleAgent(principal))).filter(({ id }) => id === which.id);
    if (found.length > 0) return found;
    throw new Refusal("not_found", `No sign-in has the id ${which.id}; \`reach sign-ins list\` shows them.`);
  }

  async #of(tenant: string, agent: string | undefined): Promise<SignInRecord[]> {
    await this.directory.catchUp();
    return this.rights.signIns.all(tenant).filter((record) => agent === undefined || record.agent === agent);
  }
}

function putsOf(record: SignInRecord, issuerToken: string | undefined): DirectoryWrite["put"] {
  const put = [{ key: SIGN_IN_KEY.record(record.id), value: JSON.stringify(record) }];
  if (issuerToken) put.push({ key: SIGN_IN_KEY.issuerToken(record.id), value: JSON.stringify(issuerToken) });
  return put;
}

function audited(record: SignInRecord, ...more: string[]): { subject: string; basis: string } {
  return { subject: record.agent, basis: [record.id, clientNameOf(record), ...more].join("; ") };
}
