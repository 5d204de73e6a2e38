import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  Decision,
  type ExplainResponseSchema,
  type RouteRequest,
  RouterService,
} from "../../../gen/reach/v1/router_pb.js";
import type { Principal } from "../../access/principal.js";
import { decideProposal, listProposals, propose } from "../../calls/feedback.js";
import { route } from "../../calls/route.js";
import type { Domain } from "../domain.js";
import { candidateMessage, enumValue } from "../messages.js";
import { toWanted } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export function routerService(domain: Domain): RpcMethod[] {
  async function decide(
    principal: Principal,
    request: RouteRequest,
    explain: boolean,
  ): Promise<MessageInitShape<typeof ExplainResponseSchema>> {
    const options = { asAgent: request.asAgent, limit: request.limit || undefined, explain };
    const { decision, matcher, candidates, steps } = await route(
      domain,
      principal,
      toWanted(request, domain.limits),
      options,
    );
    return {
      route: { decision: enumValue(Decision, decision), matcher, candidates: candidates.map(candidateMessage) },
      steps,
    };
  }

  return implement(
    RouterService,
    {
      route: async (request, { principal }) => (await decide(principal, request, false)).route ?? {},
      explain: (request, { principal }) => decide(principal, request.route as RouteRequest, true),
      feedback: async ({ intent, capability }, { principal }) => ({
        proposalId: await propose(domain, principal, intent, capability),
      }),
      async listProposals({ capability }, { principal }) {
        const proposals = await listProposals(domain, principal, { capability });
        return {
          proposals: proposals.map((one) => ({
            ...one,
            count: one.times,
            proposedAt: timestampFromMs(one.proposedAt),
          })),
        };
      },
      async decideProposal({ id, accept }, { principal }) {
        await decideProposal(domain, principal, id, accept);
        return {};
      },
    },
    { route: { newWork: true }, explain: { newWork: true }, feedback: { newWork: true } },
  );
}
