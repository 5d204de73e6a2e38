import { type NoticeSenderParts, startNoticeSender } from "../access/approval-notices/sender.js";
import { type ConnectionCollectionParts, startConnectionCollection } from "../access/connections/collection.js";
import { type SignInCollectionParts, startSignInCollection } from "../access/sign-ins/collection.js";
import { startTokenCollection } from "../access/token-collection.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import { type CheckerParts, startChecker } from "../calls/delivery/checks/checker.js";
import { type ResumerParts, startResumer } from "../calls/delivery/resumer.js";
import { type QueueReviewParts, type SweeperParts, startQueueReview, startSweeper } from "../calls/delivery/sweeper.js";
import { showPayload } from "../calls/receipts/shown.js";
import { startWebhookSender, type WebhookSenderParts } from "../calls/receipts/webhook-sender.js";
import type { Config } from "../config.js";
import { type McpSyncParts, startMcpSync } from "../registry/mcp-sync.js";
import { startUpkeep, type UpkeepParts } from "../registry/upkeep.js";
import type { Assistant } from "../routing/assistant/assistant.js";
import { startExampleWriter } from "../routing/assistant/example-writer.js";
import type { ExampleStore } from "../routing/assistant/stored-examples.js";
import type { Ledger } from "../stores/ledger/ledger.js";
import { startRetention } from "../stores/ledger/retention-loop.js";
import type { CloseLater } from "./closers.js";
import type { CallDelivery } from "./delivery.js";

type LoopParts = UpkeepParts &
  ExampleStore &
  SignInCollectionParts &
  McpSyncParts &
  ConnectionCollectionParts &
  SweeperParts &
  CheckerParts &
  ResumerParts &
  QueueReviewParts &
  Omit<NoticeSenderParts, "maskPayload"> &
  WebhookSenderParts & { ledger: Ledger; assistant: Assistant; guard: AddressGuard };

/** Starts the work that no request waits for. */
export function startLoops(
  parts: LoopParts,
  { dispatcher, sender, peers, adapters }: CallDelivery,
  config: Config,
  ca: string | undefined,
  closeLater: CloseLater,
): void {
  const { ledger, assistant, poster, log } = parts;
  const loops = [
    startUpkeep(parts, log),
    startExampleWriter(parts, assistant, log),
    startMcpSync(parts, { ...config.mcp, ca }),
    startSweeper(parts, dispatcher, sender),
    startQueueReview(parts),
    startChecker(parts, adapters, sender.receivers),
    startResumer(parts, sender.endpoints),
    peers.start(),
    startConnectionCollection(parts),
    startWebhookSender(parts, poster, config.webhooks),
    startNoticeSender({
      ...parts,
      maskPayload: (tenant, request) => showPayload(parts, { tenant, roles: [] }, request),
    }),
    startRetention(ledger, config.retention, log),
    startTokenCollection(parts, config.retention.receipts_days),
    startSignInCollection(parts),
  ];
  closeLater(() => Promise.all(loops.map((loop) => loop.stop())));
}
