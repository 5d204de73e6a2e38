import { z } from "zod";
import { storeUrl } from "../address.js";

export const qdrantSettings = z.strictObject({
  url: storeUrl("http://qdrant:6333").describe("Qdrant's REST address. Without a port, that of the scheme is used."),
  api_key: z
    .string()
    .trim()
    .regex(/^[ -~]+$/, "must be one line of ASCII")
    .optional()
    .describe("A key that may create collections and write to them."),
  collection_prefix: z
    .string()
    .regex(/^[\w-]{1,64}$/, "must be up to 64 letters, digits, - and _")
    .default("reach")
    .describe("Starts the name of each collection; one for each Reach in a Qdrant."),
  timeout_ms: z.int().positive().max(600_000).default(10_000).describe("How long one request to Qdrant may take."),
});

export type QdrantSettings = z.infer<typeof qdrantSettings>;
