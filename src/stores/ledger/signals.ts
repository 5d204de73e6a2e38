/** The keys that the Ledger signals. A signal is a hint to read again; one may be lost, so waiters also poll. */
export const SIGNAL = {
  answered: (callId: string): string => `answered/${callId}`,
  approvalRequested: "approvals",
  /** A call has ended, or has asked its caller a question. */
  call: (callId: string): string => `call/${callId}`,
  checkDue: "checks",
  /** An attempt of this holder was cancelled or taken from it. */
  holder: (holder: string): string => `holder/${holder}`,
  learned: (tenant: string, caller: string): string => `learned/${tenant}/${caller}`,
  /** The lists behind an MCP server's capability for resources or prompts have changed. */
  listChanged: (tenant: string, capability: string): string => `list/${tenant}/${capability}`,
  /** An MCP server has said so in this caller's own session. */
  ownListChanged: (tenant: string, caller: string, feature: string): string =>
    `own-list/${tenant}/${caller}/${feature}`,
  /** The start of the keys by which an MCP request asks its session's stream to change a subscription. */
  mcpSubscribe: "subscribe/",
  mcpSubscribed: (id: string, isDone: boolean): string => `subscribed/${id}/${isDone}`,
  /** A call was queued, or an attempt ended while others wait for the same capability. */
  queued: (tenant: string, capability: string): string => `queued/${tenant}/${capability}`,
  /** An attempt of this holder has ended. Other replicas hear of it only if the holder is an instance. */
  slotFreed: (holder: string): string => `freed/${holder}`,
  topic: (tenant: string, topic: string): string => `topic/${tenant}/${topic}`,
  webhookDue: "webhooks",
} as const;

export const TOPIC = {
  receipts: (caller: string): string => `receipts/${caller}`,
  allReceipts: "receipts/",
  events: (capability: string): string => `events/${capability}`,
} as const;
