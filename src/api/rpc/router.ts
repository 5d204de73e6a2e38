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
import { exampleWarnings } from "../../calls/intake/example-warnings.js";
import {
  decideProposals,
  type FeedbackParts,
  listProposals,
  propose,
  removeExample,
} from "../../calls/intake/feedback.js";
import { forgetLearned, type LearnedWordingParts, listLearned } from "../../calls/intake/learned-wordings.js";
import { type RouteParts, route } from "../../calls/intake/route.js";
import { candidateMessage, enumValue } from "../messages.js";
import { badPageToken, toWanted } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

const MOST_PROPOSALS = 1000;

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

  async function decideExamples(
    principal: Principal,
    { ids, ...decision }: { ids: string[]; accept: boolean; onlyOpen?: boolean },
  ): Promise<{ warnings: string[] }> {
    const decided = await decideProposals(parts, principal, ids, decision);
    return { warnings: decision.accept ? await exampleWarnings(parts, principal, decided) : [] };
  }

  return implement(
    RouterService,
    {
      route: async (request, { principal }) => (await decide(principal, request, false)).route ?? {},
      explain: (request, { principal }) => decide(principal, request.route as RouteRequest, true),
      async feedback({ intent, capability }, { principal }) {
        const { id, status } = await propose(parts, principal, intent, capability);
        return { proposalId: id, status };
      },
      async listProposals({ capability }, { principal }) {
        const proposals = await listProposals(parts, principal, { capability });
        return {
          total: proposals.length,
          proposals: proposals.slice(0, MOST_PROPOSALS).map((one) => ({
            ...one,
            count: one.times,
            proposedAt: timestampFromMs(one.proposedAt),
          })),
        };
      },
      decideProposal: ({ id, accept }, { principal }) => decideExamples(principal, { ids: [id], accept }),
      decideProposals: (request, { principal }) => decideExamples(principal, request),
      async removeExample({ capability, intent }, { principal }) {
        await removeExample(parts, principal, capability, intent);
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
