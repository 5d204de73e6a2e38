import { z } from "zod";

/** The address of a store. A secret in it would end up in logs, so it has a setting of its own. */
export function storeUrl(example: string): z.ZodURL {
  return z
    .url({ protocol: /^https?$/, error: `must be a URL such as ${example}` })
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "must hold no user or password; those have their own settings");
}
