import { z } from "zod";
import { assistantSettings } from "./assistant/settings.js";

const share = z.number().min(0).max(1);
const address = z.url({ protocol: /^https?$/ });

/** The `routing:` section of the server's configuration. */
export const routingSettings = z.strictObject({
  model: z
    .string()
    .min(1)
    .default("default")
    .describe(
      "`default`, `none` (words only), a model folder, a model's name on the hub, or its name at `endpoint`. REACH_MODEL sets it.",
    ),
  endpoint: address
    .nullable()
    .default(null)
    .describe("The base URL of an OpenAI-compatible embeddings API, such as http://127.0.0.1:8000/v1."),
  endpoint_key_env: z
    .string()
    .min(1)
    .default("REACH_MODEL_KEY")
    .describe("The environment variable that holds the API key of `endpoint`, if it needs one."),
  text_prefix: z
    .string()
    .nullable()
    .default(null)
    .describe("Put before every text, in place of the prefixes that the model's files or its name call for."),
  document_prefix: z
    .string()
    .nullable()
    .default(null)
    .describe(
      "Put before capabilities' descriptions in place of `text_prefix`, for a model that tells them from requests.",
    ),
  hub_url: address
    .nullable()
    .default(null)
    .describe("A mirror to download the model from. When unset: HF_ENDPOINT, then the Hugging Face hub."),
  hub_token_env: z
    .string()
    .min(1)
    .nullable()
    .default(null)
    .describe(
      "The environment variable that holds a mirror's token. When unset, HF_TOKEN goes to the Hugging Face hub alone.",
    ),
  cache_dir: z
    .string()
    .min(1)
    .nullable()
    .default(null)
    .describe("Where models are kept. When unset: REACH_MODEL_CACHE, then agent-reach/models in the user's cache."),
  threads: z.int().min(1).max(64).default(1).describe("Processor threads that the model may use."),
  match_threshold: share.default(0.88).describe("The confidence from which the best candidate runs by itself."),
  no_match_threshold: share
    .default(0.25)
    .describe("When the confidences of all candidates add up to less, the decision is `no_match`, not `ambiguous`."),
  name_fallback: z.boolean().default(false).describe("Let a confident near match run in place of an unknown name."),
  max_waiting_intents: z
    .int()
    .min(1)
    .default(256)
    .describe("New intents that may wait for the model; further ones get `overloaded`."),
  reconcile_interval_ms: z
    .int()
    .min(10)
    .max(86_400_000)
    .default(60_000)
    .describe("How often stored vectors are checked against the registry, and a model that failed is tried again."),
  vector_grace_ms: z
    .int()
    .min(0)
    .default(3_600_000)
    .describe("How long a vector, or a model's vectors, that nothing uses are kept."),
  assistant: assistantSettings
    .optional()
    .describe("A chat model that writes examples and judges what the router will not run. When unset, there is none."),
});

export type RoutingSettings = z.infer<typeof routingSettings>;
