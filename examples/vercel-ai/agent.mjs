import { createMCPClient } from "@ai-sdk/mcp";
import { generateText, stepCountIs } from "ai";

/** Answers a prompt with any model of the AI SDK, which gets Reach as its only tools. */
export async function answer(model, prompt, { REACH_URL = "http://127.0.0.1:7400", REACH_TOKEN } = process.env) {
  const reach = await createMCPClient({
    transport: { type: "http", url: `${REACH_URL}/mcp`, headers: { authorization: `Bearer ${REACH_TOKEN}` } },
  });
  try {
    const { text } = await generateText({ model, prompt, tools: await reach.tools(), stopWhen: stepCountIs(8) });
    return text;
  } finally {
    await reach.close();
  }
}
