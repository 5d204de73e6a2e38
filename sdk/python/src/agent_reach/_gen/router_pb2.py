# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import load
from . import errors_pb2

load(
    globals(),
    b'\n\x15reach/v1/router.proto\x12\x08reach.v1\x1a\x1fgoogle/protobuf/timestamp.pro'
    b'to\x1a\x15reach/v1/errors.proto"\xce\x01\n\x0cRouteRequest\x12\x16\n\x06intent\x18\x01 \x01(\tR\x06inte'
    b'nt\x12 \n\ncapability\x18\x02 \x01(\tB\x00R\ncapability\x12\x1f\n\x0bparams_json\x18\x03 \x01(\tR\nparam'
    b'sJson\x12\x18\n\x06domain\x18\x04 \x01(\tB\x00R\x06domain\x12\x14\n\x04tags\x18\x05 \x03(\tB\x00R\x04tags\x12\x1b\n\x08as_agen'
    b't\x18\x06 \x01(\tB\x00R\x07asAgent\x12\x16\n\x05limit\x18\x07 \x01(\rB\x00R\x05limit"\x8e\x01\n\rRouteResponse\x12.\n\x08'
    b'decision\x18\x01 \x01(\x0e2\x12.reach.v1.DecisionR\x08decision\x12\x18\n\x07matcher\x18\x02 \x01(\tR\x07m'
    b'atcher\x123\n\ncandidates\x18\x03 \x03(\x0b2\x13.reach.v1.CandidateR\ncandidates"@\n\x0eE'
    b'xplainRequest\x12.\n\x05route\x18\x01 \x01(\x0b2\x16.reach.v1.RouteRequestB\x00R\x05route"m\n'
    b'\x0fExplainResponse\x12-\n\x05route\x18\x01 \x01(\x0b2\x17.reach.v1.RouteResponseR\x05route\x12'
    b'+\n\x05steps\x18\x02 \x03(\x0b2\x15.reach.v1.RoutingStepR\x05steps"\x8b\x01\n\x0bRoutingStep\x12\x12\n\x04'
    b'name\x18\x01 \x01(\tR\x04name\x12\x18\n\x07summary\x18\x02 \x01(\tR\x07summary\x12\x1c\n\tremaining\x18\x03 \x01(\rR\tr'
    b'emaining\x120\n\tsurvivors\x18\x04 \x03(\x0b2\x12.reach.v1.SurvivorR\tsurvivors"\xb1\x01\n\x08S'
    b'urvivor\x12\x1e\n\ncapability\x18\x01 \x01(\tR\ncapability\x126\n\x06scores\x18\x02 \x03(\x0b2\x1e.reach.'
    b'v1.Survivor.ScoresEntryR\x06scores\x12\x12\n\x04note\x18\x03 \x01(\tR\x04note\x1a9\n\x0bScoresEnt'
    b'ry\x12\x10\n\x03key\x18\x01 \x01(\tR\x03key\x12\x14\n\x05value\x18\x02 \x01(\x01R\x05value:\x028\x01"M\n\x0fFeedbackReques'
    b't\x12\x18\n\x06intent\x18\x01 \x01(\tB\x00R\x06intent\x12 \n\ncapability\x18\x02 \x01(\tB\x00R\ncapability"3\n'
    b'\x10FeedbackResponse\x12\x1f\n\x0bproposal_id\x18\x01 \x01(\tR\nproposalId"\xc6\x01\n\x08Proposal\x12'
    b'\x0e\n\x02id\x18\x01 \x01(\tR\x02id\x12\x1e\n\ncapability\x18\x02 \x01(\tR\ncapability\x12\x16\n\x06intent\x18\x03 \x01(\tR'
    b'\x06intent\x12\x1f\n\x0bproposed_by\x18\x04 \x01(\tR\nproposedBy\x12\x14\n\x05count\x18\x05 \x01(\rR\x05count\x12;'
    b'\n\x0bproposed_at\x18\x06 \x01(\x0b2\x1a.google.protobuf.TimestampR\nproposedAt"8\n\x14L'
    b'istProposalsRequest\x12 \n\ncapability\x18\x01 \x01(\tB\x00R\ncapability"I\n\x15ListPro'
    b'posalsResponse\x120\n\tproposals\x18\x01 \x03(\x0b2\x12.reach.v1.ProposalR\tproposals'
    b'"A\n\x15DecideProposalRequest\x12\x10\n\x02id\x18\x01 \x01(\tB\x00R\x02id\x12\x16\n\x06accept\x18\x02 \x01(\x08R\x06acc'
    b'ept"\x18\n\x16DecideProposalResponse*i\n\x08Decision\x12\x18\n\x14DECISION_UNSPECIFIE'
    b'D\x10\x00\x12\x14\n\x10DECISION_MATCHED\x10\x01\x12\x16\n\x12DECISION_AMBIGUOUS\x10\x02\x12\x15\n\x11DECISION_NO'
    b'_MATCH\x10\x032\xf3\x02\n\rRouterService\x128\n\x05Route\x12\x16.reach.v1.RouteRequest\x1a\x17.re'
    b'ach.v1.RouteResponse\x12>\n\x07Explain\x12\x18.reach.v1.ExplainRequest\x1a\x19.reac'
    b'h.v1.ExplainResponse\x12A\n\x08Feedback\x12\x19.reach.v1.FeedbackRequest\x1a\x1a.re'
    b'ach.v1.FeedbackResponse\x12P\n\rListProposals\x12\x1e.reach.v1.ListProposal'
    b'sRequest\x1a\x1f.reach.v1.ListProposalsResponse\x12S\n\x0eDecideProposal\x12\x1f.re'
    b'ach.v1.DecideProposalRequest\x1a .reach.v1.DecideProposalResponseb\x06'
    b'proto3'
)
