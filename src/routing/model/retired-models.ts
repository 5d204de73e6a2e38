import type { Vectors } from "../../stores/vectors.js";
import type { Logger } from "../../telemetry/log.js";
import type { RoutingSettings } from "../settings.js";
import type { Model } from "./model.js";

/** Tells the store which model this replica uses, and has it delete the vectors of models that no replica does. */
export async function collectRetiredModels(
  store: Vectors | undefined,
  model: Model | undefined,
  settings: RoutingSettings,
  log: Logger,
): Promise<void> {
  // A model that could not be loaded is not retired.
  if (!store || (!model && settings.model !== "none")) return;
  // The mark must last until it is renewed, even if a turn is late.
  const keepMs = Math.max(settings.vector_grace_ms, 3 * settings.reconcile_interval_ms);
  try {
    const models = await store.collectRetired(model && { model: model.id, dimensions: model.dimensions }, keepMs);
    if (models > 0) log.info({ models }, "Deleted the vectors of models that are out of use");
  } catch (err) {
    log.debug({ err }, "The vectors of retired models could not be collected");
  }
}
