import { z } from "zod";

const milliseconds = z.int().min(10).max(600_000);
const perMinute = z.int().min(0).max(1_000_000);

/** The `routing.assistant:` section of the server's configuration. */
export const assistantSettings = z.strictObject({
  endpoint: z
    .url({ protocol: /^https?$/ })
    .describe("The base URL of an OpenAI-compatible chat API, such as http://127.0.0.1:8080/v1."),
  model: z.string().min(1).max(200).describe("The chat model's name at `endpoint`."),
  endpoint_key_env: z
    .string()
    .min(1)
    .default("REACH_ASSISTANT_KEY")
    .describe("The environment variable that holds the API key of `endpoint`, if it needs one."),
  confirm_writes: z
    .boolean()
    .default(false)
    .describe("Let a write run when the assistant picks it. A destructive capability still runs only by name."),
  judge_timeout_ms: milliseconds.default(5000).describe("How long a request waits for the assistant's choice."),
  judgements_per_minute: perMinute
    .default(30)
    .describe("How often each replica may ask the assistant for one agent; 0 turns judging off."),
  max_concurrent_judgements: z
    .int()
    .min(1)
    .max(10_000)
    .default(16)
    .describe("Questions that a replica may have open at once. One agent gets a quarter of them."),
  examples_timeout_ms: milliseconds.default(120_000).describe("How long writing one capability's examples may take."),
  examples_per_minute: perMinute
    .default(30)
    .describe("For how many capabilities a minute the assistant writes examples; 0 turns writing off."),
  extra_body: z
    .record(z.string(), z.json())
    .default({})
    .describe("Further fields of each request, such as `reasoning_effort: none`."),
});

export type AssistantSettings = z.infer<typeof assistantSettings>;
