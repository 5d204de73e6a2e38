import { UserError } from "../base/errors.js";
import { readSettingsFile } from "../declarations/settings-file.js";
import { type RoutingSettings, routingSettings } from "./settings.js";

/** For commands that run without a server: the `routing:` section of its configuration, then REACH_MODEL, then `model`. */
export async function readRoutingSettings(configFile?: string, model?: string): Promise<RoutingSettings> {
  const section = configFile ? (await readSettingsFile(configFile)).values.routing : undefined;
  const { data, error } = routingSettings.safeParse(section ?? {});
  if (data) return { ...data, model: model || process.env.REACH_MODEL || data.model };
  const problems = error.issues.map(({ path, message }) => `${["routing", ...path].join(".")}: ${message}`);
  throw new UserError(`${configFile}: ${problems.join("; ")}`);
}
