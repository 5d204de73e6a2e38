import { z } from "zod";
import { DEFAULT_IMPORT_PREFIX } from "../access/rights.js";
import { CAPABILITY_NAME } from "../declarations/names.js";

/** The `federation:` section of the server's configuration. */
export const federationSettings = z.strictObject({
  prefix: z
    .string()
    .max(64)
    .regex(CAPABILITY_NAME, "must be the start of a capability's name, such as external:")
    .default(DEFAULT_IMPORT_PREFIX)
    .describe("Put before the names of imported capabilities. No agent may declare a name that starts with it."),
  sync_seconds: z
    .number()
    .min(0.1)
    .max(3600)
    .default(10)
    .describe("How often each peer is asked for its exports, and for results that came late."),
});

export type FederationSettings = z.infer<typeof federationSettings>;
