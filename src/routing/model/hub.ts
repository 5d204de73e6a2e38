import { UserError } from "../../base/errors.js";
import type { RoutingSettings } from "../settings.js";

const HUGGING_FACE = "https://huggingface.co";

export interface Hub {
  url: string;
  token: string | undefined;
}

/**
 * Where models come from. HF_TOKEN is often set beside a public mirror's HF_ENDPOINT, so it goes only to the
 * Hugging Face hub; a mirror gets the token that `hub_token_env` names.
 */
export function hubOf(settings: RoutingSettings, env: NodeJS.ProcessEnv = process.env): Hub {
  const url = (settings.hub_url ?? (env.HF_ENDPOINT || HUGGING_FACE)).replace(/\/+$/, "");
  if (!URL.canParse(url)) throw new UserError("HF_ENDPOINT must be a URL, such as https://mirror.example.com.");
  const variable = settings.hub_token_env ?? (new URL(url).origin === HUGGING_FACE ? "HF_TOKEN" : undefined);
  const token = (variable && env[variable]?.trim()) || undefined;
  // The error for a bad header would quote it.
  if (token && !/^[!-~]+$/.test(token)) throw new UserError(`${variable} must be one word of ASCII.`);
  return { url, token };
}
