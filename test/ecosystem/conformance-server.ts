import { inputRequired, McpServer, ResourceTemplate } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Loose } from "./support.js";

const PNG = { data: "iVBORw0KGgo=", mimeType: "image/png" };

/** The resources and prompts that the conformance suite asks for, as a server behind Reach has them. */
export function createFeatureServer(): McpServer {
  const server = new McpServer({ name: "suite", version: "1" }, { capabilities: { resources: { subscribe: true } } });
  const resource = (name: string, place: Loose, body: (values: Loose) => object) =>
    server.registerResource(
      name,
      place,
      { description: name },
      (uri: URL, values: Loose): Loose => ({
        contents: [{ uri: uri.href, ...body(values) }],
      }),
    );
  resource("text", "test://static-text", () => ({ mimeType: "text/plain", text: "Some text." }));
  resource("binary", "test://static-binary", () => ({ mimeType: PNG.mimeType, blob: PNG.data }));
  resource("data", new ResourceTemplate("test://template/{id}/data", { list: undefined }), ({ id }) => ({
    mimeType: "application/json",
    text: JSON.stringify({ id }),
  }));

  const prompt = (name: string, args: string[], blocks: (values: Loose) => object[]) => {
    const argsSchema = z.object(Object.fromEntries(args.map((arg) => [arg, z.string()])));
    server.registerPrompt(
      name,
      { description: name, argsSchema },
      (values: Loose): Loose => ({
        messages: blocks(values).map((content) => ({ role: "user", content })),
      }),
    );
  };
  const text = (said: string) => ({ type: "text", text: said });
  prompt("test_simple_prompt", [], () => [text("A prompt.")]);
  prompt("test_prompt_with_arguments", ["arg1", "arg2"], ({ arg1, arg2 }) => [text(`${arg1} and ${arg2}`)]);
  prompt("test_prompt_with_embedded_resource", ["resourceUri"], ({ resourceUri }) => [
    { type: "resource", resource: { uri: resourceUri, mimeType: "text/plain", text: "Embedded." } },
  ]);
  prompt("test_prompt_with_image", [], () => [{ type: "image", ...PNG }, text("What is this?")]);
  server.registerPrompt(
    "test_input_required_result_prompt",
    { description: "Asks first" },
    ({ mcpReq }: Loose): Loose => {
      const given = mcpReq.inputResponses?.user_context?.content.context;
      if (given) return { messages: [{ role: "user", content: text(given) }] };
      const form = { message: "Which context?", requestedSchema: z.object({ context: z.string() }) };
      return inputRequired({ inputRequests: { user_context: inputRequired.elicit(form) } });
    },
  );
  return server;
}
