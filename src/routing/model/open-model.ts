import { basename } from "node:path";
import { messageOf, UserError } from "../../base/errors.js";
import type { RoutingSettings } from "../settings.js";
import { type CentredModel, centred } from "./centring.js";
import { cacheFolder, DEFAULT_NAME, type DownloadOptions, modelFolders } from "./files.js";
import { openLocalModel } from "./local-model.js";
import type { Model } from "./model.js";

/** The model that the settings name. It is not for `none`. */
export async function openModel(settings: RoutingSettings, options: DownloadOptions = {}): Promise<CentredModel> {
  let model: Model | undefined;
  try {
    model = await openSource(settings, options);
    return await centred(model, settings.text_prefix, settings.endpoint ? undefined : cacheFolder(settings));
  } catch (error) {
    await model?.close();
    if (error instanceof UserError) throw error;
    throw new UserError(`Cannot load the model ${modelName(settings)}: ${messageOf(error)}`, { cause: error });
  }
}

export function modelName({ model, endpoint }: RoutingSettings): string {
  if (endpoint) return model;
  // Callers see the name, so it shows no more of a path than its last part.
  return model === "default" ? DEFAULT_NAME : basename(model);
}

async function openSource(settings: RoutingSettings, options: DownloadOptions): Promise<Model> {
  if (!settings.endpoint) {
    return openLocalModel(modelName(settings), await modelFolders(settings, options), settings.threads);
  }
  const { openEndpointModel } = await import("./endpoint-model.js");
  const key = process.env[settings.endpoint_key_env];
  return openEndpointModel(settings.model, settings.endpoint, key);
}
