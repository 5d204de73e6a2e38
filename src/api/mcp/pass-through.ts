import {
  type ContentBlock,
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  type Server,
} from "@modelcontextprotocol/server";
import type { McpExchange } from "./exchange.js";
import { locatePrompt, resourceLocator } from "./locate.js";
import { listMerged } from "./merged-lists.js";
import { changeSubscription } from "./session-subscriptions.js";
import { askInRounds, askSource, lacksMethod } from "./source-calls.js";
import { promptLocator, promptPrefix, uriShower, withReadableLinks } from "./sources.js";

/** Answers for resources, prompts and completion, each by calls to the servers that have them. */
export function passThrough(server: Server, exchange: McpExchange): void {
  // A client refuses a whole list over one item that is malformed, so those are left out.
  server.setRequestHandler("resources/list", async ({ method, params }) => {
    const { items, ...page } = await listMerged(exchange, method, params);
    const show = uriShower(exchange);
    const resources = items.flatMap(([source, one]) =>
      isSpecType.Resource(one) ? { ...one, uri: show(source, one.uri) } : [],
    );
    return { resources, ...page };
  });

  server.setRequestHandler("resources/templates/list", async ({ method, params }) => {
    const { items, ...page } = await listMerged(exchange, method, params);
    const show = uriShower(exchange);
    const resourceTemplates = items.flatMap(([source, one]) =>
      isSpecType.ResourceTemplate(one) ? { ...one, uriTemplate: show(source, one.uriTemplate) } : [],
    );
    return { resourceTemplates, ...page };
  });

  server.setRequestHandler("prompts/list", async ({ method, params }) => {
    const { items, ...page } = await listMerged(exchange, method, params);
    const locate = promptLocator(exchange);
    const prompts = items.flatMap(([source, one]) => {
      const name = promptPrefix(source) + one.name;
      // No server may describe a prompt that another would give.
      return isSpecType.Prompt(one) && locate(name)?.source === source ? { ...one, name } : [];
    });
    return { prompts, ...page };
  });

  server.setRequestHandler("resources/read", async ({ method, params: { uri } }, context) => {
    const { source, own } = await resourceLocator(exchange)(uri);
    const answer = await askInRounds(exchange, source, { method, uri: own }, context).catch((error) => {
      if (error.code !== ProtocolErrorCode.InvalidParams) throw error;
      throw new ProtocolError(error.code, error.message, { uri });
    });
    if ("question" in answer) return answer.question;
    const result: unknown = { contents: answer.result.contents };
    if (!isSpecType.ReadResourceResult(result)) throw malformed(source);
    const show = uriShower(exchange);
    return { contents: result.contents.map((one) => ({ ...one, uri: one.uri === own ? uri : show(source, one.uri) })) };
  });

  for (const [method, change] of [
    ["resources/subscribe", "add"],
    ["resources/unsubscribe", "drop"],
  ] as const) {
    server.setRequestHandler(method, ({ params }) => changeSubscription(exchange, change, params.uri).then(() => ({})));
  }

  server.setRequestHandler("prompts/get", async ({ method, params }, context) => {
    const { source, own } = await locatePrompt(exchange, params.name);
    const request = { method, name: own, arguments: params.arguments };
    const answer = await askInRounds(exchange, source, request, context);
    if ("question" in answer) return answer.question;
    const { description, messages } = answer.result;
    const result: unknown = { description, messages };
    if (!isSpecType.GetPromptResult(result)) throw malformed(source);
    const given = result.messages.map(({ content }) => content);
    const blocks = withReadableLinks(exchange, source, given);
    return { ...result, messages: result.messages.map((one, at) => ({ ...one, content: blocks[at] as ContentBlock })) };
  });

  server.setRequestHandler("completion/complete", async ({ method, params }) => {
    const { ref, argument, context, _meta: meta } = params;
    const isPrompt = ref.type === "ref/prompt";
    const { source, own } = await (isPrompt ? locatePrompt(exchange, ref.name) : resourceLocator(exchange)(ref.uri));
    const request = { method, ref: { type: ref.type, [isPrompt ? "name" : "uri"]: own }, argument, context };
    const { completion } = await askSource(exchange, source, request, { meta }).catch((error) => {
      // Reach offers completion for every server, and some have none.
      if (lacksMethod(error)) return { completion: { values: [] } };
      throw error;
    });
    const result: unknown = { completion };
    if (!isSpecType.CompleteResult(result)) throw malformed(source);
    return result;
  });
}

function malformed(source: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InternalError, `The answer of ${source} is not MCP.`);
}
