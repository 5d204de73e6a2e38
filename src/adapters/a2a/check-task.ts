import { messageOf } from "../../base/errors.js";
import type { A2aEndpoint } from "../../declarations/types.js";
import type { CheckAnswer, CheckRequest } from "../adapter.js";
import { CHECK_TIMEOUT_MS } from "../check-endpoint.js";
import type { Credentials } from "../credentials.js";
import type { HttpClient } from "../http/client.js";
import type { Watch } from "../http/sdk-fetch.js";
import { NO_SECRET, redactOutcome } from "../secret.js";
import { until } from "../signals.js";
import { createClient } from "./client.js";
import { outcomeOfTask, readTask, textOf } from "./results.js";

/**
 * Reads the task that an attempt started. If the agent does not know the task, that proves nothing, because it may have
 * forgotten it.
 */
export async function checkTask(
  { http, credentials }: { http: HttpClient; credentials: Credentials },
  endpoint: A2aEndpoint,
  question: CheckRequest,
  signal: AbortSignal,
): Promise<CheckAnswer> {
  const { remoteId: id, tenant, provider: agent, identity } = question;
  if (id === undefined) return { kind: "none", why: "The agent never named a task." };
  const { credential: name, url } = endpoint;
  const watch: Watch = {};
  let secret = NO_SECRET;
  try {
    if (name !== undefined)
      secret = await until(signal, credentials.open({ name, tenant, agent, url, identity }, http));
    const delivery = { ...question, params: {}, timeoutMs: CHECK_TIMEOUT_MS, isCheck: true } as const;
    const client = await createClient(endpoint, delivery, { http, secret, watchOf: () => watch });
    const task = await readTask(client, id, { signal });
    const outcome = outcomeOfTask(task, question.maxResultBytes);
    const ending = outcome && redactOutcome(outcome, secret);
    if (ending && ending.kind !== "accepted") return { kind: "ended", ending };
    // The next check reads what came of it.
    if (question.cancelRequested)
      await client.cancelTask({ tenant: "", id, metadata: undefined }, { signal }).catch(() => {});
    const message = textOf(task.status?.message);
    return { kind: "running", progress: { message: message && secret.redact(message).slice(0, 2048) } };
  } catch (error) {
    if (watch.failure?.reason === "provider_unauthorized") await secret.rejected?.();
    return { kind: "none", why: secret.redact(watch.failure?.message ?? messageOf(error)) };
  }
}
