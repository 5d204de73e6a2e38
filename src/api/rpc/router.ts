import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  Decision,
  type ExplainResponseSchema,
  type RouteRequest,
  RouterService,
} from "../../../gen/reach/v1/router_pb.js";
import type { Principal } from "../../access/principal.js";
import type { Limits } from "../../base/limits.js";
import { decideProposals, type FeedbackParts, listProposals, propose } from "../../calls/intake/feedback.js";
import { forgetLearned, type LearnedWordingParts, listLearned } from "../../calls/intake/learned-wordings.js";
import { type RouteParts, route } from "../../calls/intake/route.js";
import { candidateMessage, enumValue } from "../messages.js";
import { badPageToken, toWanted } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export type RouterServiceParts = RouteParts &
  FeedbackParts &
  LearnedWordingParts & {
    limits: Limits;
  };

export function routerService(parts: RouterServiceParts): RpcMethod[] {
  async function decide(
    principal: Principal,
    request: RouteRequest,
    explain: boolean,
  ): Promise<MessageInitShape<typeof ExplainResponseSchema>> {
    const options = { asAgent: request.asAgent, limit: request.limit || undefined, explain };
    const { decision, candidates, steps, ...answer } = await route(
      parts,
      principal,
      toWanted(request, parts.limits),
      options,
    );
    return {
      route: { ...answer, decision: enumValue(Decision, decision), candidates: candidates.map(candidateMessage) },
      steps,
    };
  }

  return implement(
    RouterService,
    {
      route: async (request, { principal }) => (await decide(principal, request, false)).route ?? {},
      explain: (request, { principal }) => decide(principal, request.route as RouteRequest, true),
      feedback: async ({ intent, capability }, { principal }) => ({
        proposalId: await propose(parts, principal, intent, capability),
      }),
      async listProposals({ capability }, { principal }) {
        const proposals = await listProposals(parts, principal, { capability });
        return {
          proposals: proposals.map((one) => ({
            ...one,
            count: one.times,
            proposedAt: timestampFromMs(one.proposedAt),
          })),
        };
      },
      async decideProposal({ id, accept }, { principal }) {
        await decideProposals(parts, principal, [id], accept);
        return {};
      },
      async decideProposals({ ids, accept }, { principal }) {
        await decideProposals(parts, principal, ids, accept);
        return {};
      },
      async listLearned(request, { principal }) {
        const [, at, id] = /^(\d{1,15})\.([\w-]+)$/.exec(request.pageToken) ?? [];
        if (request.pageToken && !id) throw badPageToken();
        const limit = request.pageSize || 100;
        const after = id ? { learnedAt: Number(at), id } : undefined;
        const rows = await listLearned(parts, principal, request, { limit, after });
        const last = rows[limit - 1];
        return {
          wordings: rows.map(({ caller, contested, learnedAt, ...wording }) => ({
            ...wording,
            agent: caller,
            contested: contested === 1,
            learnedAt: timestampFromMs(learnedAt),
          })),
          nextPageToken: last && `${last.learnedAt}.${last.id}`,
        };
      },
      forgetLearned: async (request, { principal }) => ({ forgotten: await forgetLearned(parts, principal, request) }),
    },
    { route: { kind: "work", needs: "call" }, explain: { kind: "work", needs: "call" }, feedback: { kind: "work" } },
  );
}
