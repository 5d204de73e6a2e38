import { createHmac } from "node:crypto";
import { CHAT_LIMITS, type ChatMessage, chatMessage } from "./chat-message.js";
import type { NoticeFormat } from "./notice.js";

/** A custom bot takes a body of up to 20 KB. */
const MAX_BODY_BYTES = 20_000;

/** The answer's own text is not shown, since it might quote the URL. */
const ERRORS: Record<number, string> = {
  9499: "it could not read the message",
  11232: "it is getting too many messages",
  19001: "the bot's URL is not valid",
  19021: "the signing secret is missing or wrong, or this server's clock is more than an hour off",
  19022: "this server's IP address is not on the bot's list",
  19024: "the message lacks the bot's keyword; every message holds the word Reach",
};

/** 飞书 writes a mention as an `<at>` tag and documents no escape for plain text, so the brackets are replaced. */
const plain = (text: string): object => ({
  tag: "plain_text",
  content: text.replaceAll("<", "＜").replaceAll(">", "＞"),
});

function card({ title, sections }: ChatMessage): object {
  const elements = sections.flatMap(({ lines, link }) => [
    { tag: "div", text: plain(lines.join("\n")) },
    {
      tag: "button",
      type: "primary",
      text: plain(link.label),
      behaviors: [{ type: "open_url", default_url: link.url }],
    },
  ]);
  return { schema: "2.0", header: { title: plain(title), template: "orange" }, body: { elements } };
}

/** The timestamp and the secret together are the key, and the text that is signed is empty. */
function signature(secret: string): { timestamp: string; sign: string } {
  const timestamp = String(Math.floor(Date.now() / 1000));
  return { timestamp, sign: createHmac("sha256", `${timestamp}\n${secret}`).digest("base64") };
}

/** A custom bot of 飞书 or Lark, with a message card. */
export const feishuFormat: NoticeFormat = {
  ...CHAT_LIMITS,

  write(notice, channel) {
    const head = { ...(channel.secret && signature(channel.secret)), msg_type: "interactive" };
    for (let shown = CHAT_LIMITS.shows; ; shown--) {
      const body = JSON.stringify({ ...head, card: card(chatMessage(notice, channel, shown)) });
      if (shown === 0 || Buffer.byteLength(body) <= MAX_BODY_BYTES)
        return { headers: { "content-type": "application/json" }, body };
    }
  },

  // 飞书 reports an error with the status 200 and a code other than 0.
  problemIn(body) {
    const code = codeIn(body);
    if (code === 0) return undefined;
    if (typeof code !== "number") return "That is not an answer from 飞书.";
    return `飞书 gave the error code ${code}${ERRORS[code] ? `: ${ERRORS[code]}` : ""}.`;
  },
};

function codeIn(body: string): unknown {
  try {
    return JSON.parse(body).code;
  } catch {
    return undefined;
  }
}
