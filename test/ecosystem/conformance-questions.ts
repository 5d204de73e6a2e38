import type { Loose } from "./support.js";

const one = (name: string, schema: object) => async (call: Loose) =>
  JSON.stringify(await call.ask({ name, message: call.params.message ?? `Give ${name}`, schema }));
const titled = [1, 2, 3].map((at) => ({ const: `value${at}`, title: `Option ${at}` }));
const options = ["option1", "option2", "option3"];
const form = (properties: object) => ({ type: "object", properties });

/** Handlers for the conformance suite's scenarios in which a tool asks. */
export const ASKING_TOOLS: Record<string, (call: Loose) => Promise<string>> = {
  test_elicitation: one("user", { username: "string", email: "string" }),
  test_elicitation_sep1034_defaults: one(
    "defaults",
    form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  ),
  test_elicitation_sep1330_enums: one(
    "enums",
    form({
      untitledSingle: { type: "string", enum: options },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
      untitledMulti: { type: "array", items: { type: "string", enum: options } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  ),
  test_input_required_result_elicitation: one("user_name", { name: "string" }),
  test_input_required_result_request_state: async (call) => `state-ok ${await one("confirm", { ok: "boolean" })(call)}`,
  test_input_required_result_tampered_state: one("confirm", { ok: "boolean" }),
  test_input_required_result_multi_round: async (call) =>
    (await one("step1", { name: "string" })(call)) + (await one("step2", { color: "string" })(call)),
  test_streaming_elicitation: one("confirm", { ok: "boolean" }),
};
