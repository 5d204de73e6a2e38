import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { HTTP_STATUS } from "../base/errors.js";

export type Metrics = ReturnType<typeof createMetrics>;

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600];

/** Every label has a fixed set of values, none of them a user's text, and every series exists from the start. */
export function createMetrics() {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  // promtool keeps the suffix _total for counters, and these three are gauges.
  for (const kind of ["handles", "requests", "resources"]) registry.removeSingleMetric(`nodejs_active_${kind}_total`);

  function counters<Value extends string>(name: string, help: string, label: string, values: readonly Value[]) {
    const counter = new Counter({ name, help, labelNames: [label], registers });
    for (const value of values) counter.labels(value).inc(0);
    return Object.fromEntries(values.map((value) => [value, counter.labels(value)])) as Record<Value, Counter.Internal>;
  }
  const counter = (name: string, help: string): Counter => new Counter({ name, help, registers });
  const gauge = (name: string, help: string): Gauge => new Gauge({ name, help, registers });
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name, help, buckets: SECONDS, registers });

  return {
    registry,
    messages: counters("reach_messages_total", "Calls accepted, resends answered and events published.", "kind", [
      "invoke",
      "dispatch",
      "resend",
      "event",
    ]),
    ended: counters("reach_calls_ended_total", "Calls that ended, by status.", "status", [
      "success",
      "failed",
      "cancelled",
      "unknown",
    ]),
    refusals: counters(
      "reach_refusals_total",
      "Requests refused, by reason.",
      "reason",
      Object.keys(HTTP_STATUS) as (keyof typeof HTTP_STATUS)[],
    ),
    routeFailures: counters("reach_route_failures_total", "Intents and names that led to no capability.", "reason", [
      "no_match",
      "ambiguous",
      "index_unavailable",
    ]),
    webhooks: counters("reach_webhook_tries_total", "Tries to send a webhook.", "outcome", ["delivered", "failed"]),
    notices: counters(
      "reach_approval_notice_tries_total",
      "Tries to send a message to an approval channel.",
      "outcome",
      ["delivered", "failed"],
    ),
    checks: counters("reach_checks_total", "Checks of attempts in doubt at endpoints and peers, by answer.", "answer", [
      "ended",
      "running",
      "never_ran",
      "none",
    ]),
    retries: counter("reach_retries_total", "Attempts after which a call went back to the queue."),
    callbackTimeouts: counter("reach_callback_timeout_total", "Attempts that gave no result by their deadline."),
    staleResults: counter("reach_stale_results_total", "Repeated or outdated results that were ignored."),
    roundtrip: histogram("reach_roundtrip_seconds", "From a call's acceptance to its end."),
    routing: histogram("reach_route_seconds", "Time to route an intent."),
    queued: gauge("reach_queued_calls", "Calls in the queue, across all replicas."),
    queueAge: gauge("reach_queue_oldest_seconds", "The longest wait of a call at the head of a queue."),
    pendingApprovals: gauge(
      "reach_pending_approvals",
      "Approval requests that wait for a decision, across all replicas.",
    ),
    approvalAge: gauge("reach_approval_oldest_seconds", "How long the oldest of those requests has waited."),
    failingChannels: gauge("reach_failing_approval_channels", "Approval channels whose last message failed."),
    admitted: gauge("reach_admitted_requests", "Requests for new work that this replica is handling."),
    unreadBytes: gauge("reach_unread_bytes", "Answers that this replica holds until their clients read them."),
    receivers: gauge("reach_connected_instances", "Instances that have dialled in to this replica."),
    openBreakers: gauge("reach_open_breakers", "Endpoints that this replica's circuit breakers keep calls from."),
    staleness: gauge("reach_directory_staleness_seconds", "Time since the mirror was last known to be complete."),
    indexAvailable: gauge("reach_index_available", "1 when intents can be routed."),
    failoverSafe: gauge("reach_ledger_failover_safe", "0 when commits to PostgreSQL wait for no standby."),
    ready: gauge("reach_ready", "1 when this replica takes new calls."),
    degraded: gauge("reach_matcher_degraded", "1 when intents are matched by words alone, or not at all."),
  };
}
