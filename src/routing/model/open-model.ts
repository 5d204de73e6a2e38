import { createHash } from "node:crypto";
import { basename } from "node:path";
import type { RoutingSettings } from "../settings.js";
import { DEFAULT_MODEL, type DownloadOptions, modelFolder } from "./files.js";
import { openLocalModel } from "./local-model.js";
import type { Model } from "./model.js";

/** The model that the settings name. It is not for `none`. */
export async function openModel(settings: RoutingSettings, options: DownloadOptions = {}): Promise<Model> {
  const model = await openSource(settings, options);
  const prefix = settings.text_prefix;
  return {
    ...model,
    id: createHash("sha256").update(`${model.id}\n${prefix}`).digest("hex").slice(0, 16),
    embed: (texts) => model.embed(texts.map((text) => prefix + text)),
  };
}

export function modelName({ model, endpoint }: RoutingSettings): string {
  // Callers see the name, so it shows no more of a path than its last part.
  return endpoint ? model : basename(model === "default" ? DEFAULT_MODEL.name : model);
}

async function openSource(settings: RoutingSettings, options: DownloadOptions): Promise<Model> {
  if (!settings.endpoint) {
    return openLocalModel(modelName(settings), await modelFolder(settings, options), settings.threads);
  }
  const { openEndpointModel } = await import("./endpoint-model.js");
  return openEndpointModel(settings.model, settings.endpoint, process.env[settings.endpoint_key_env]);
}
