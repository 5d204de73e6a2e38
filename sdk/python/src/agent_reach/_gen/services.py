# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from .._contracts import Method
from . import errors_pb2, invoke_pb2, callback_pb2, context_pb2, erasure_pb2, event_pb2, registry_pb2, router_pb2, admin_pb2, channel_pb2


class InvokeService:
    Invoke = Method("/reach.v1.InvokeService/Invoke", invoke_pb2.InvokeRequest, invoke_pb2.InvokeResponse)
    Dispatch = Method("/reach.v1.InvokeService/Dispatch", invoke_pb2.DispatchRequest, invoke_pb2.DispatchResponse)
    GetCall = Method("/reach.v1.InvokeService/GetCall", invoke_pb2.GetCallRequest, invoke_pb2.GetCallResponse)
    RevealCall = Method("/reach.v1.InvokeService/RevealCall", invoke_pb2.RevealCallRequest, invoke_pb2.RevealCallResponse)
    GetSignedReceipt = Method("/reach.v1.InvokeService/GetSignedReceipt", invoke_pb2.GetSignedReceiptRequest, invoke_pb2.GetSignedReceiptResponse)
    ListCalls = Method("/reach.v1.InvokeService/ListCalls", invoke_pb2.ListCallsRequest, invoke_pb2.ListCallsResponse)
    ListRefusals = Method("/reach.v1.InvokeService/ListRefusals", invoke_pb2.ListRefusalsRequest, invoke_pb2.ListRefusalsResponse)
    Cancel = Method("/reach.v1.InvokeService/Cancel", invoke_pb2.CancelRequest, invoke_pb2.CancelResponse)
    Answer = Method("/reach.v1.InvokeService/Answer", invoke_pb2.AnswerRequest, invoke_pb2.AnswerResponse)


class CallbackService:
    Receive = Method("/reach.v1.CallbackService/Receive", callback_pb2.ReceiveRequest, callback_pb2.ReceiveResponse)
    Progress = Method("/reach.v1.CallbackService/Progress", callback_pb2.ProgressRequest, callback_pb2.ProgressResponse)
    Ask = Method("/reach.v1.CallbackService/Ask", callback_pb2.AskRequest, callback_pb2.AskResponse)
    Complete = Method("/reach.v1.CallbackService/Complete", callback_pb2.CompleteRequest, callback_pb2.CompleteResponse)
    CompleteMany = Method("/reach.v1.CallbackService/CompleteMany", callback_pb2.CompleteManyRequest, callback_pb2.CompleteManyResponse)
    WatchReceipts = Method("/reach.v1.CallbackService/WatchReceipts", callback_pb2.WatchReceiptsRequest, callback_pb2.WatchReceiptsResponse)
    GetWebhookSecret = Method("/reach.v1.CallbackService/GetWebhookSecret", callback_pb2.GetWebhookSecretRequest, callback_pb2.GetWebhookSecretResponse)
    RotateWebhookSecret = Method("/reach.v1.CallbackService/RotateWebhookSecret", callback_pb2.RotateWebhookSecretRequest, callback_pb2.RotateWebhookSecretResponse)
    ListWebhooks = Method("/reach.v1.CallbackService/ListWebhooks", callback_pb2.ListWebhooksRequest, callback_pb2.ListWebhooksResponse)
    ReplayWebhook = Method("/reach.v1.CallbackService/ReplayWebhook", callback_pb2.ReplayWebhookRequest, callback_pb2.ReplayWebhookResponse)


class ContextService:
    PutContext = Method("/reach.v1.ContextService/PutContext", context_pb2.PutContextRequest, context_pb2.PutContextResponse)
    GetContext = Method("/reach.v1.ContextService/GetContext", context_pb2.GetContextRequest, context_pb2.GetContextResponse)
    DeleteContext = Method("/reach.v1.ContextService/DeleteContext", context_pb2.DeleteContextRequest, context_pb2.DeleteContextResponse)
    ListStorage = Method("/reach.v1.ContextService/ListStorage", context_pb2.ListStorageRequest, context_pb2.ListStorageResponse)
    FreeStorage = Method("/reach.v1.ContextService/FreeStorage", context_pb2.FreeStorageRequest, context_pb2.FreeStorageResponse)


class ErasureService:
    Erase = Method("/reach.v1.ErasureService/Erase", erasure_pb2.EraseRequest, erasure_pb2.EraseResponse)


class EventService:
    Publish = Method("/reach.v1.EventService/Publish", event_pb2.PublishRequest, event_pb2.PublishResponse)
    Subscribe = Method("/reach.v1.EventService/Subscribe", event_pb2.SubscribeRequest, event_pb2.SubscribeResponse)
    CreateSubscription = Method("/reach.v1.EventService/CreateSubscription", event_pb2.CreateSubscriptionRequest, event_pb2.CreateSubscriptionResponse)
    ListSubscriptions = Method("/reach.v1.EventService/ListSubscriptions", event_pb2.ListSubscriptionsRequest, event_pb2.ListSubscriptionsResponse)
    DeleteSubscription = Method("/reach.v1.EventService/DeleteSubscription", event_pb2.DeleteSubscriptionRequest, event_pb2.DeleteSubscriptionResponse)


class RegistryService:
    Apply = Method("/reach.v1.RegistryService/Apply", registry_pb2.ApplyRequest, registry_pb2.ApplyResponse)
    Diff = Method("/reach.v1.RegistryService/Diff", registry_pb2.DiffRequest, registry_pb2.DiffResponse)
    Delete = Method("/reach.v1.RegistryService/Delete", registry_pb2.DeleteRequest, registry_pb2.DeleteResponse)
    SetEnabled = Method("/reach.v1.RegistryService/SetEnabled", registry_pb2.SetEnabledRequest, registry_pb2.SetEnabledResponse)
    SetRollout = Method("/reach.v1.RegistryService/SetRollout", registry_pb2.SetRolloutRequest, registry_pb2.SetRolloutResponse)
    GetRollout = Method("/reach.v1.RegistryService/GetRollout", registry_pb2.GetRolloutRequest, registry_pb2.GetRolloutResponse)
    Register = Method("/reach.v1.RegistryService/Register", registry_pb2.RegisterRequest, registry_pb2.RegisterResponse)
    Heartbeat = Method("/reach.v1.RegistryService/Heartbeat", registry_pb2.HeartbeatRequest, registry_pb2.HeartbeatResponse)
    Deregister = Method("/reach.v1.RegistryService/Deregister", registry_pb2.DeregisterRequest, registry_pb2.DeregisterResponse)
    Get = Method("/reach.v1.RegistryService/Get", registry_pb2.GetRequest, registry_pb2.GetResponse)
    List = Method("/reach.v1.RegistryService/List", registry_pb2.ListRequest, registry_pb2.ListResponse)
    Watch = Method("/reach.v1.RegistryService/Watch", registry_pb2.WatchRequest, registry_pb2.WatchResponse)
    Export = Method("/reach.v1.RegistryService/Export", registry_pb2.ExportRequest, registry_pb2.ExportResponse)
    ListPending = Method("/reach.v1.RegistryService/ListPending", registry_pb2.ListPendingRequest, registry_pb2.ListPendingResponse)
    DecidePending = Method("/reach.v1.RegistryService/DecidePending", registry_pb2.DecidePendingRequest, registry_pb2.DecidePendingResponse)


class RouterService:
    Route = Method("/reach.v1.RouterService/Route", router_pb2.RouteRequest, router_pb2.RouteResponse)
    Explain = Method("/reach.v1.RouterService/Explain", router_pb2.ExplainRequest, router_pb2.ExplainResponse)
    Feedback = Method("/reach.v1.RouterService/Feedback", router_pb2.FeedbackRequest, router_pb2.FeedbackResponse)
    ListProposals = Method("/reach.v1.RouterService/ListProposals", router_pb2.ListProposalsRequest, router_pb2.ListProposalsResponse)
    DecideProposal = Method("/reach.v1.RouterService/DecideProposal", router_pb2.DecideProposalRequest, router_pb2.DecideProposalResponse)
    DecideProposals = Method("/reach.v1.RouterService/DecideProposals", router_pb2.DecideProposalsRequest, router_pb2.DecideProposalsResponse)
    RemoveExample = Method("/reach.v1.RouterService/RemoveExample", router_pb2.RemoveExampleRequest, router_pb2.RemoveExampleResponse)
    ListLearned = Method("/reach.v1.RouterService/ListLearned", router_pb2.ListLearnedRequest, router_pb2.ListLearnedResponse)
    ForgetLearned = Method("/reach.v1.RouterService/ForgetLearned", router_pb2.ForgetLearnedRequest, router_pb2.ForgetLearnedResponse)


class AdminService:
    WhoAmI = Method("/reach.v1.AdminService/WhoAmI", admin_pb2.WhoAmIRequest, admin_pb2.WhoAmIResponse)
    ListTenants = Method("/reach.v1.AdminService/ListTenants", admin_pb2.ListTenantsRequest, admin_pb2.ListTenantsResponse)
    CreateToken = Method("/reach.v1.AdminService/CreateToken", admin_pb2.CreateTokenRequest, admin_pb2.CreateTokenResponse)
    RotateToken = Method("/reach.v1.AdminService/RotateToken", admin_pb2.RotateTokenRequest, admin_pb2.RotateTokenResponse)
    RevokeTokens = Method("/reach.v1.AdminService/RevokeTokens", admin_pb2.RevokeTokensRequest, admin_pb2.RevokeTokensResponse)
    ListTokens = Method("/reach.v1.AdminService/ListTokens", admin_pb2.ListTokensRequest, admin_pb2.ListTokensResponse)
    ListSignIns = Method("/reach.v1.AdminService/ListSignIns", admin_pb2.ListSignInsRequest, admin_pb2.ListSignInsResponse)
    EndSignIns = Method("/reach.v1.AdminService/EndSignIns", admin_pb2.EndSignInsRequest, admin_pb2.EndSignInsResponse)
    ListKeys = Method("/reach.v1.AdminService/ListKeys", admin_pb2.ListKeysRequest, admin_pb2.ListKeysResponse)
    RotateKeys = Method("/reach.v1.AdminService/RotateKeys", admin_pb2.RotateKeysRequest, admin_pb2.RotateKeysResponse)
    GetPolicy = Method("/reach.v1.AdminService/GetPolicy", admin_pb2.GetPolicyRequest, admin_pb2.GetPolicyResponse)
    CheckAccess = Method("/reach.v1.AdminService/CheckAccess", admin_pb2.CheckAccessRequest, admin_pb2.CheckAccessResponse)
    SetBudget = Method("/reach.v1.AdminService/SetBudget", admin_pb2.SetBudgetRequest, admin_pb2.SetBudgetResponse)
    ListBudgets = Method("/reach.v1.AdminService/ListBudgets", admin_pb2.ListBudgetsRequest, admin_pb2.ListBudgetsResponse)
    CreateTicket = Method("/reach.v1.AdminService/CreateTicket", admin_pb2.CreateTicketRequest, admin_pb2.CreateTicketResponse)
    ListApprovals = Method("/reach.v1.AdminService/ListApprovals", admin_pb2.ListApprovalsRequest, admin_pb2.ListApprovalsResponse)
    DecideApproval = Method("/reach.v1.AdminService/DecideApproval", admin_pb2.DecideApprovalRequest, admin_pb2.DecideApprovalResponse)
    ResolveCall = Method("/reach.v1.AdminService/ResolveCall", admin_pb2.ResolveCallRequest, admin_pb2.ResolveCallResponse)
    ListAudit = Method("/reach.v1.AdminService/ListAudit", admin_pb2.ListAuditRequest, admin_pb2.ListAuditResponse)


class ChannelService:
    SetChannel = Method("/reach.v1.ChannelService/SetChannel", channel_pb2.SetChannelRequest, channel_pb2.SetChannelResponse)
    ListChannels = Method("/reach.v1.ChannelService/ListChannels", channel_pb2.ListChannelsRequest, channel_pb2.ListChannelsResponse)
    TestChannel = Method("/reach.v1.ChannelService/TestChannel", channel_pb2.TestChannelRequest, channel_pb2.TestChannelResponse)
    RemoveChannel = Method("/reach.v1.ChannelService/RemoveChannel", channel_pb2.RemoveChannelRequest, channel_pb2.RemoveChannelResponse)
