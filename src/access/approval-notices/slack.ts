import { CHAT_LIMITS, chatMessage } from "./chat-message.js";
import type { NoticeFormat } from "./notice.js";

/** Slack reads mentions and links between angle brackets, and documents these three escapes. */
const escapeText = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const plain = (text: string): object => ({ type: "plain_text", text: escapeText(text), emoji: false });

/** An incoming webhook of Slack, with Block Kit. */
export const slackFormat: NoticeFormat = {
  ...CHAT_LIMITS,

  write(notice, channel) {
    const { title, sections } = chatMessage(notice, channel, CHAT_LIMITS.shows);
    const blocks = [
      { type: "header", text: plain(title) },
      ...sections.flatMap(({ lines, link }) => [
        // A block holds 3,000 characters, and escaping can make one line nearly that long.
        ...lines.map((line) => ({ type: "section", text: plain(line) })),
        // A button would need an app that answers Slack's callback, even if it only opens a link.
        { type: "section", text: { type: "mrkdwn", text: `<${escapeText(link.url)}|${link.label}>`, verbatim: true } },
      ]),
    ];
    const body = JSON.stringify({ text: title, blocks, unfurl_links: false, unfurl_media: false });
    return { headers: { "content-type": "application/json" }, body };
  },

  problemIn(body) {
    const word = body.trim();
    if (word === "ok") return undefined;
    // Anything but one of Slack's error codes, such as no_service, might quote the URL.
    return /^[a-z]{1,16}(_[a-z]{1,16}){1,6}$/.test(word) ? `Slack said ${word}.` : "That is not an answer from Slack.";
  },
};
