import { createHmac, randomUUID } from "node:crypto";
import { z } from "zod";
import type { TestTool } from "./tool.js";

/** A stand-in for a chat's incoming webhook, which accepts only the documented format. */
export interface ChatHook {
  url: string;
  /** The accepted messages: what a reader sees as plain text, and the links. */
  messages: { title: string; text: string; links: string[] }[];
}

const slackText = z.string().min(1).max(3000);
const slackPlain = z.strictObject({
  type: z.literal("plain_text"),
  text: slackText.regex(/^([^<>&]|&(amp|lt|gt);)*$/),
  emoji: z.literal(false),
});
const slackLink = z.strictObject({
  type: z.literal("mrkdwn"),
  text: slackText.regex(/^<http[^<>|\s]+\|[^<>]+>$/),
  verbatim: z.literal(true),
});
const slackMessage = z.strictObject({
  text: z.string().min(1),
  blocks: z
    .array(
      z.union([
        z.strictObject({ type: z.literal("header"), text: slackPlain.refine(({ text }) => text.length <= 150) }),
        z.strictObject({ type: z.literal("section"), text: z.union([slackPlain, slackLink]) }),
      ]),
    )
    .max(50),
  unfurl_links: z.boolean(),
  unfurl_media: z.boolean(),
});

export function slackHook(tool: TestTool): ChatHook {
  const messages: ChatHook["messages"] = [];
  const { url } = tool.endpoint(`services/T0/B0/${randomUUID()}`, ({ body }, response) => {
    const { data } = slackMessage.safeParse(body);
    if (!data) return void response.writeHead(400).end("invalid_blocks");
    const texts = (type: string) =>
      data.blocks.flatMap(({ text }) =>
        text.type === type ? text.text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&") : [],
      );
    const links = texts("mrkdwn").map((link) => link.slice(1, link.indexOf("|")));
    messages.push({ title: data.text, text: texts("plain_text").join("\n"), links });
    response.end("ok");
  });
  return { url, messages };
}

const feishuPlain = z.strictObject({ tag: z.literal("plain_text"), content: z.string().min(1) });
const feishuMessage = z.strictObject({
  timestamp: z.string().optional(),
  sign: z.string().optional(),
  msg_type: z.literal("interactive"),
  card: z.strictObject({
    schema: z.literal("2.0"),
    header: z.strictObject({ title: feishuPlain, template: z.string() }),
    body: z.strictObject({
      elements: z.array(
        z.union([
          z.strictObject({ tag: z.literal("div"), text: feishuPlain }),
          z.strictObject({
            tag: z.literal("button"),
            type: z.string(),
            text: feishuPlain,
            behaviors: z.tuple([z.strictObject({ type: z.literal("open_url"), default_url: z.url() })]),
          }),
        ]),
      ),
    }),
  }),
});

/** As a custom bot does, it answers every request with the status 200, and gives an error as a code. */
export function feishuHook(tool: TestTool, secret?: string): ChatHook {
  const messages: ChatHook["messages"] = [];
  const { url } = tool.endpoint(`open-apis/bot/v2/hook/${randomUUID()}`, ({ body, text }) => {
    const { data } = feishuMessage.safeParse(body);
    if (!data || Buffer.byteLength(text) > 20 * 1024) return { code: 9499, msg: "Bad Request", data: {} };
    const expected = createHmac("sha256", `${data.timestamp}\n${secret}`).update("").digest("base64");
    const isRecent = Math.abs(Date.now() / 1000 - Number(data.timestamp)) < 3600;
    if (secret && !(data.sign === expected && isRecent))
      return { code: 19021, msg: `sign match fail: ${url}`, data: {} };
    const { elements } = data.card.body;
    messages.push({
      title: data.card.header.title.content,
      text: elements.map((element) => element.text.content).join("\n"),
      links: elements.flatMap((element) => (element.tag === "button" ? element.behaviors[0].default_url : [])),
    });
    return { code: 0, msg: "success", data: {} };
  });
  return { url, messages };
}
