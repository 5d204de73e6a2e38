import type { Limits } from "../../base/limits.js";
import type { Intake } from "../../calls/intake/intake.js";
import type { ListingParts } from "../../calls/receipts/listings.js";
import type { ReceiptParts } from "../../calls/receipts/receipts.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { HttpRequest } from "../http.js";
import type { JsonRpcExchange } from "../json-rpc.js";

export type A2aParts = ReceiptParts &
  ListingParts & {
    intake: Intake;
    catalogue: Catalogue;
    limits: Limits;
    metrics: Metrics;
    log: Logger;
    /** Where the request's client reaches this server. */
    publicUrl: (request: HttpRequest) => string;
    /** Aborts when shutdown starts, so that streams end and their clients move to another replica. */
    draining: AbortSignal;
  };

/** One authenticated A2A request. */
export type A2aExchange = JsonRpcExchange<A2aParts>;
