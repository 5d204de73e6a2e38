import { z } from "zod";
import { isJsonObject, type Json } from "../../base/json.js";
import { CAPABILITY_NAME } from "../names.js";
import type { Report } from "../path.js";
import type { Overlay } from "../types.js";
import { toolKeys } from "./capability-form.js";
import { compact, form, map, read } from "./fields.js";

/** An overlay says how a capability is found and guarded. Its name, schemas and endpoint stay its provider's. */
const keys = z.object(toolKeys).partial().pick({
  example_queries: true,
  requires_ticket: true,
  title: true,
  description: true,
  domain: true,
  tags: true,
  not_for: true,
  written_examples: true,
  effect: true,
  auto_route: true,
  retention_seconds: true,
  retention_after_collection_seconds: true,
  auth: true,
  aliases: true,
  forbidden_params: true,
  idempotent: true,
  timeout_ms: true,
  max_attempts: true,
  qps: true,
  max_concurrency: true,
  cost_per_call: true,
});

const pattern = z
  .string()
  .refine(
    (text) => CAPABILITY_NAME.test(text.replaceAll("*", "x")),
    "must be a capability's name, or a pattern with *",
  );

export const overlayForm = map(form(keys.shape), pattern);

/** Adds one overlay document to those read before it. */
export function readOverlays(value: Json, before: Overlay[] | undefined, report: Report): Overlay[] {
  if (!isJsonObject(value)) {
    report([], 'must map names or patterns to fields, such as {"orders.*": {requires_ticket: true}}');
    return before ?? [];
  }
  const known = new Set(before?.map(({ match }) => match));
  const added = Object.entries(read(overlayForm, value, report) ?? {}).map(([match, set]): Overlay => {
    if (known.has(match)) report([match], "is also in an earlier overlay document; keep one");
    const fields = compact({
      title: set.title,
      description: set.description,
      domain: set.domain,
      tags: set.tags,
      exampleQueries: set.example_queries,
      notFor: set.not_for,
      writtenExamples: set.written_examples,
      effect: set.effect,
      autoRoute: set.auto_route,
      retentionSeconds: set.retention_seconds,
      retentionAfterCollectionSeconds: set.retention_after_collection_seconds,
      auth: set.auth && compact(set.auth),
      aliases: set.aliases,
      forbiddenParams: set.forbidden_params,
      idempotent: set.idempotent,
      timeoutMs: set.timeout_ms,
      maxAttempts: set.max_attempts,
      qps: set.qps,
      maxConcurrency: set.max_concurrency,
      costPerCall: set.cost_per_call,
      requiresTicket: set.requires_ticket,
    });
    return { match, fields };
  });
  return [...(before ?? []), ...added];
}
