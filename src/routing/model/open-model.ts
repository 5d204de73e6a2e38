import { basename } from "node:path";
import { UserError } from "../../base/errors.js";
import type { RoutingSettings } from "../settings.js";
import { type CentredModel, centred } from "./centring.js";
import { openEndpointModel } from "./endpoint-model.js";
import { cacheFolder, DEFAULT_NAME, type DownloadOptions, isPinned, modelFolders } from "./files.js";
import { openLocalModel } from "./local-model.js";
import type { Model } from "./model.js";
import { explained } from "./openai-api.js";
import { type Prefixes, poolsWithoutPrefix, prefixesOf } from "./recipe.js";

/** The model that the settings name. It is not for `none`. */
export async function openModel(settings: RoutingSettings, options: DownloadOptions = {}): Promise<CentredModel> {
  let model: Model | undefined;
  try {
    const folders = settings.endpoint ? [] : await modelFolders(settings, options);
    const prefixes = choosePrefixes(settings, folders[0]);
    model = await openSource(settings, folders);
    return await centred(model, prefixes, settings.endpoint ? undefined : cacheFolder(settings));
  } catch (error) {
    await model?.close();
    if (error instanceof UserError) throw error;
    throw new UserError(`Cannot load the model ${modelName(settings)}: ${explained(error)}`, { cause: error });
  }
}

export function modelName({ model, endpoint }: RoutingSettings): string {
  if (endpoint) return model;
  // Callers see the name, so it shows no more of a path than its last part.
  return model === "default" ? DEFAULT_NAME : basename(model);
}

function choosePrefixes(settings: RoutingSettings, folder: string | undefined): Prefixes {
  const own = prefixesOf(settings.model, folder);
  const query = settings.text_prefix ?? own.query;
  const document = settings.document_prefix ?? settings.text_prefix ?? own.document;
  if ((query || document) && folder && poolsWithoutPrefix(folder))
    throw new Error("it leaves its prefix out of the pooling, which Reach cannot do; serve it behind routing.endpoint");
  return { query, document };
}

async function openSource(settings: RoutingSettings, folders: string[]): Promise<Model> {
  const { model, endpoint, endpoint_key_env, threads } = settings;
  if (endpoint) return openEndpointModel(model, endpoint, process.env[endpoint_key_env]);
  return openLocalModel(modelName(settings), folders, threads, isPinned(settings));
}
