import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import {
  AdminService,
  type ApprovalSchema,
  type KeySchema,
  Period,
  type TokenSchema,
} from "../../../gen/reach/v1/admin_pb.js";
import { CallStatus } from "../../../gen/reach/v1/invoke_pb.js";
import { type AuditListParts, listAudit } from "../../access/audit.js";
import type { Budgets } from "../../access/budgets.js";
import { type Approval, type Consent, mayDecide } from "../../access/consent.js";
import type { KeyFacts, KeyRotation } from "../../access/keys/rotation.js";
import { showText } from "../../access/masks/masks.js";
import { warnOfAgent, warnOfRoles } from "../../access/name-warnings.js";
import { NO_GRANTS, type Principal, requireAdmin, splitTokenId } from "../../access/principal.js";
import type { Rights, TokenRecord } from "../../access/rights.js";
import type { SignIns } from "../../access/sign-ins/sign-ins.js";
import { listTenants, type TenantParts } from "../../access/tenants.js";
import { actionsOn, type Tokens } from "../../access/tokens.js";
import type { Limits } from "../../base/limits.js";
import { checkId, parseObject } from "../../base/payloads.js";
import { VERSION } from "../../base/version.js";
import { countTransition } from "../../calls/delivery/results.js";
import { checkAccess } from "../../calls/intake/check-access.js";
import { type ReceiptParts, resolveCall } from "../../calls/receipts/receipts.js";
import { showAsked } from "../../calls/receipts/shown.js";
import { freeRevoked, type StorageParts } from "../../calls/receipts/storage.js";
import { printDeclarations } from "../../declarations/print.js";
import type { Grants } from "../../declarations/types.js";
import type { Catalogue } from "../../registry/catalogue.js";
import { enumValue, jsonText, receiptMessage } from "../messages.js";
import { badPageToken, nextPageToken, toMs, toPage } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";
import { listSignIns, whichSignIns } from "./sign-ins.js";

const DEFAULT_OVERLAP_MS = 3_600_000;

const grantsOf = ({ roles, scopes, provide, hosts, approve }: Grants): Grants => ({
  roles,
  scopes,
  provide,
  hosts,
  approve,
});

export type AdminServiceParts = StorageParts &
  ReceiptParts &
  TenantParts &
  AuditListParts & {
    catalogue: Catalogue;
    rights: Rights;
    keyRotation: KeyRotation;
    limits: Limits;
    consent: Consent;
    tokens: Tokens;
    signIns: SignIns;
    budgets: Budgets;
  };

function tokenMessage(token: TokenRecord, asker: Principal): MessageInitShape<typeof TokenSchema> {
  const { id, tenant, agent, grants, revoked, rotated, createdAt, expiresAt } = token;
  const expiry = expiresAt === undefined ? undefined : timestampFromMs(expiresAt);
  const times = { createdAt: timestampFromMs(createdAt), expiresAt: expiry };
  return { id, tenant, agent, grants, revoked, replacedBy: rotated?.replacedBy, ...times, ...actionsOn(asker, token) };
}

function keyMessage({ startsAt, endsAt, ...key }: KeyFacts): MessageInitShape<typeof KeySchema> {
  const [starts, ends] = [startsAt, endsAt].map((at) => (at === undefined ? undefined : timestampFromMs(at)));
  return { ...key, startsAt: starts, endsAt: ends };
}

function approvalMessage(
  parts: AdminServiceParts,
  reader: Principal,
  approval: Approval,
): MessageInitShape<typeof ApprovalSchema> {
  const { id, caller, capability, sessionId, status } = approval;
  const { intent, params, inferred, context, version } = showAsked(parts, reader, approval);
  return {
    ...{ id, caller, capability, sessionId, status, intent, version },
    contextJson: jsonText(context),
    paramsJson: jsonText(inferred ? { ...inferred, ...params } : params),
    decidedBy: approval.decidedBy ?? "",
    note: showText(parts.rights, reader, capability, approval.note ?? ""),
    callId: approval.callId ?? "",
    mayDecide: mayDecide(reader, approval),
    createdAt: timestampFromMs(approval.createdAt),
    expiresAt: timestampFromMs(approval.expiresAt),
  };
}

export function adminService(parts: AdminServiceParts): RpcMethod[] {
  const { tokens, budgets, consent, catalogue, rights } = parts;
  return implement(
    AdminService,
    {
      whoAmI(_, { principal }) {
        const { tenant, agent, admin, operator } = principal;
        const { displayName } = splitTokenId(principal.tokenId);
        const who = { tenant, agent, displayName, admin, operator, signedInAtIssuer: principal.signedInAtIssuer };
        return { ...who, grants: grantsOf(principal), serverVersion: VERSION };
      },
      listTenants: async (_, { principal }) => ({ tenants: await listTenants(parts, principal) }),
      listSignIns: (request, { principal }) => listSignIns(parts.signIns, principal, request),
      endSignIns: async (request, { principal }) => ({
        ids: await parts.signIns.end(principal, whichSignIns(request)),
      }),
      async createToken({ agent, tenant, grants, expiresIn }, { principal }) {
        const wanted = {
          agent,
          tenant: tenant || undefined,
          grants: grantsOf(grants ?? NO_GRANTS),
          ttlMs: toMs("expires_in", expiresIn),
        };
        const { secret, token } = await tokens.create(principal, wanted);
        const warnings = warnOfRoles(token.grants.roles, rights.policy(token.tenant), () =>
          catalogue.list(token.tenant).flatMap(({ record }) => record.spec.access?.roles ?? []),
        );
        return { secret, token: tokenMessage(token, principal), warnings };
      },
      async rotateToken({ id, overlap }, { principal }) {
        const { secret, token } = await tokens.rotate(principal, id, toMs("overlap", overlap, 0) ?? DEFAULT_OVERLAP_MS);
        return { secret, token: tokenMessage(token, principal) };
      },
      async revokeTokens({ tokens: which }, { principal }) {
        const revoked = which.case === "id" ? { id: which.value } : { agent: which.value ?? "" };
        const ids = await tokens.revoke(principal, revoked);
        await freeRevoked(parts, principal.tenant, revoked);
        return { ids };
      },
      async listTokens({ agent }, { principal }) {
        return {
          tokens: (await tokens.list(principal))
            .filter((token) => !agent || token.agent === agent)
            .map((token) => tokenMessage(token, principal)),
        };
      },
      async listKeys(_, { principal }) {
        const { keys, secretKeyId } = await parts.keyRotation.list(principal);
        return { keys: keys.map(keyMessage), secretKeyId };
      },
      async rotateKeys({ purposes, overlap, withdraw }, { principal }) {
        const keys = await parts.keyRotation.rotate(principal, purposes, toMs("overlap", overlap, 0), withdraw);
        return { keys: keys.map(keyMessage) };
      },
      getPolicy(_, { principal }) {
        requireAdmin(principal, "read the policy");
        return { yaml: printDeclarations([], parts.rights.policy(principal.tenant)) };
      },
      checkAccess: ({ capability, agent }, { principal }) => ({
        verdicts: checkAccess(parts, principal, capability, agent),
      }),
      async setBudget({ agent, per, calls, cost, replace, shown }, { principal }) {
        const budget = await budgets.set(
          principal,
          { agent, per: per === Period.DAY ? "day" : "month", calls, cost: cost || undefined },
          { replace, shown: shown && { calls: shown.calls, cost: shown.cost || undefined } },
        );
        if (!budget) return {};
        const { tenant } = principal;
        const warnings = agent ? warnOfAgent(agent, rights.policy(tenant), rights.tokens(tenant)) : [];
        return { limits: { calls: budget.calls, cost: budget.cost }, warnings };
      },
      async listBudgets(_, { principal }) {
        const uses = await budgets.list(principal);
        return {
          budgets: uses.map(({ budget, resetsAt, ...used }) => ({
            ...budget,
            ...used,
            per: enumValue(Period, budget.per),
            resetsAt: timestampFromMs(resetsAt),
          })),
        };
      },
      async createTicket({ caller, capability, sessionId, paramsJson, expiresIn }, { principal }) {
        checkId("session_id", sessionId);
        const params = paramsJson ? parseObject("the params", paramsJson, parts.limits) : undefined;
        const ttlMs = toMs("expires_in", expiresIn);
        const { ticket, expiresAt } = await consent.createTicket(principal, {
          caller,
          capability,
          sessionId,
          params,
          ttlMs,
        });
        return { ticket, expiresAt: timestampFromMs(expiresAt) };
      },
      async listApprovals(request, { principal }) {
        const page = toPage(request);
        const approvals = await consent.list(principal, { status: request.status, id: request.id }, page);
        return {
          approvals: approvals.map((approval) => approvalMessage(parts, principal, approval)),
          nextPageToken: nextPageToken(approvals, page),
        };
      },
      async decideApproval({ id, grant, note, expiresIn }, { principal }) {
        const decision = { id, grant, note: note.trim() || undefined, ttlMs: toMs("expires_in", expiresIn) };
        const { approval, ended } = await consent.decide(principal, decision);
        if (ended) countTransition(parts.metrics, ended);
        return { approval: approvalMessage(parts, principal, approval) };
      },
      async resolveCall({ callId, status, contentJson, note }, { principal }) {
        const found = { callId, note, contentJson: contentJson || undefined };
        return {
          receipt: receiptMessage(
            await resolveCall(parts, principal, {
              ...found,
              status: status === CallStatus.SUCCESS ? "success" : "failed",
            }),
          ),
        };
      },
      async listAudit({ agent, subject, outcome, since, until, pageSize, pageToken }, { principal }) {
        requireAdmin(principal, "read the audit");
        const [, at, seq] = /^(\d{1,15})\.(\d{1,15})$/.exec(pageToken) ?? [];
        if (pageToken && !at) throw badPageToken();
        const limit = pageSize || 100;
        const rows = await listAudit(parts, principal, {
          agent,
          subject,
          outcome,
          since: since && timestampMs(since),
          until: until && timestampMs(until),
          before: at ? { at: Number(at), seq: Number(seq) } : undefined,
          limit,
        });
        const last = rows[limit - 1];
        return {
          rows: rows.map((row) => ({ ...row, ...splitTokenId(row.tokenId), at: timestampFromMs(row.at) })),
          nextPageToken: last ? `${last.at}.${last.seq}` : "",
        };
      },
    },
    { revokeTokens: { kind: "cancel" }, endSignIns: { kind: "cancel" }, listApprovals: { kind: "report" } },
  );
}
