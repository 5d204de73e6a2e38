import { parse } from "yaml";
import { messageOf, UserError } from "../base/errors.js";
import { readSourceFiles } from "../declarations/read.js";
import { type RoutingSettings, routingSettings } from "./settings.js";

/** For commands that run without a server: the `routing:` section of its configuration, then REACH_MODEL, then `model`. */
export async function readRoutingSettings(configFile?: string, model?: string): Promise<RoutingSettings> {
  const [file] = await readSourceFiles(configFile ? [configFile] : []);
  let section: unknown;
  try {
    section = parse(file?.text ?? "")?.routing;
  } catch (error) {
    throw new UserError(`${configFile}: ${messageOf(error).split("\n")[0]}`);
  }
  const { data, error } = routingSettings.safeParse(section ?? {});
  if (data) return { ...data, model: model || process.env.REACH_MODEL || data.model };
  const problems = error.issues.map(({ path, message }) => `${["routing", ...path].join(".")}: ${message}`);
  throw new UserError(`${configFile}: ${problems.join("; ")}`);
}
