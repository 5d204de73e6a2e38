import type { Authenticator } from "../../access/authenticator.js";
import type { Connections } from "../../access/connections/connections.js";
import type { Keys } from "../../access/keys.js";
import type { RateLimit } from "../../access/rate-limit.js";
import type { Limits } from "../../base/limits.js";
import type { Intake } from "../../calls/intake/intake.js";
import type { LostReplyParts } from "../../calls/intake/lost-replies.js";
import type { RouteParts } from "../../calls/intake/route.js";
import type { ListingParts } from "../../calls/receipts/listings.js";
import type { ReceiptParts } from "../../calls/receipts/receipts.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { JsonRpcExchange } from "../json-rpc.js";

export type McpParts = RouteParts &
  ReceiptParts &
  LostReplyParts &
  ListingParts & {
    keys: Keys;
    intake: Intake;
    connections: Connections;
    catalogue: Catalogue;
    limits: Limits;
    metrics: Metrics;
    log: Logger;
    /** Where others reach this server. */
    publicUrl: () => string;
    rateLimit: RateLimit;
    authenticator: Authenticator;
    /** Aborts when shutdown starts, so that streams end and their clients move to another replica. */
    draining: AbortSignal;
  };

/** One authenticated MCP request. */
export type McpExchange = JsonRpcExchange<McpParts>;
