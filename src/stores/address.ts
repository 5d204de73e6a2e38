import { z } from "zod";

/** The address of a store. A secret in it would end up in logs, so it has a setting of its own. */
export function storeUrl(example: string): z.ZodURL {
  return z
    .url({ protocol: /^https?$/, error: `must be a URL such as ${example}` })
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "must hold no user or password; those have their own settings");
}

/** The port as it was written: `URL` forgets one that is the scheme's default. */
export function writtenPort(url: string): number | undefined {
  const port = /^[^/]*\/\/[^/?#]*:(\d+)(?:[/?#]|$)/.exec(url)?.[1];
  return port === undefined ? undefined : Number(port);
}
