import type { Channel } from "./channels.js";
import type { Notice, NoticeRequest } from "./notice.js";
import { shortenParams } from "./shorten-params.js";

/** A message for people, before it is put in one chat's format. */
export interface ChatMessage {
  /** It holds no user's text, since chats also show it in notifications, where formatting cannot be turned off. */
  title: string;
  /** The lines hold users' text, and must be shown as plain text. */
  sections: { lines: string[]; link: { label: string; url: string } }[];
}

export const CHAT_LIMITS = { covers: 1000, shows: 8, floodGapMs: 30_000 };
const LONGEST = { name: 80, intent: 200, params: 500, paramsInSummary: 120 };
const COUNTED_CAPABILITIES = 5;

const WORDS = {
  en: {
    test: "Reach: this is a test",
    testLine: "Approval requests will be posted here.",
    title: (count: number) => `Reach: ${count === 1 ? "a request waits" : `${count} requests wait`} for approval`,
    asks: (caller: string, capability: string) => `${caller} asks to call ${capability}`,
    intent: "Intent: ",
    params: "Params: ",
    expires: "Expires: ",
    cut: "… (shortened)",
    shortened: (leftOut: number) => ` (shortened${leftOut > 0 ? `, ${leftOut} more not shown` : ""})`,
    more: (count: number) => `And ${count} more:`,
    others: "other capabilities",
    open: "Open the request",
    openAll: "Open all pending requests",
  },
  zh: {
    test: "Reach：这是一条测试消息",
    testLine: "审批申请将发送到这里。",
    title: (count: number) => `Reach：有 ${count} 条申请等待审批`,
    asks: (caller: string, capability: string) => `${caller} 申请调用 ${capability}`,
    intent: "意图：",
    params: "参数：",
    expires: "过期时间：",
    cut: "…（已截断）",
    shortened: (leftOut: number) => `（已截断${leftOut > 0 ? `，另有 ${leftOut} 项未显示` : ""}）`,
    more: (count: number) => `另有 ${count} 条：`,
    others: "其他能力",
    open: "查看申请",
    openAll: "查看全部待审批申请",
  },
};
type Words = (typeof WORDS)["en"];

/** Lists the first `shown` requests, each with its link, and counts the rest by capability. */
export function chatMessage({ requests, listUrl }: Notice, { language }: Channel, shown: number): ChatMessage {
  const words = WORDS[language];
  const all = { label: words.openAll, url: listUrl };
  if (requests.length === 0) return { title: words.test, sections: [{ lines: [words.testLine], link: all }] };
  const sections = requests.slice(0, shown).map((request) => ({
    lines: describe(request, words, requests.length === 1),
    link: { label: words.open, url: request.url },
  }));
  if (requests.length > shown) sections.push({ lines: countByCapability(requests.slice(shown), words), link: all });
  return { title: words.title(requests.length), sections };
}

function describe({ caller, capability, payload, expiresAt }: NoticeRequest, words: Words, alone: boolean): string[] {
  const lines = [words.asks(plainLine(caller, LONGEST.name, "…"), plainLine(capability, LONGEST.name, "…"))];
  if (alone && payload?.intent) lines.push(words.intent + plainLine(payload.intent, LONGEST.intent, words.cut));
  if (payload?.params) {
    const longest = alone ? LONGEST.params : LONGEST.paramsInSummary;
    const { text, isWhole, leftOut } = shortenParams(payload.params, longest);
    lines.push(words.params + plainLine(text, longest, words.cut) + (isWhole ? "" : words.shortened(leftOut)));
  }
  if (alone) lines.push(`${words.expires}${new Date(expiresAt).toISOString().slice(0, 16).replace("T", " ")} UTC`);
  return lines;
}

function countByCapability(requests: NoticeRequest[], words: Words): string[] {
  const counts = new Map<string, number>();
  for (const { capability } of requests) counts.set(capability, (counts.get(capability) ?? 0) + 1);
  const named = [...counts].sort((a, b) => b[1] - a[1]).slice(0, COUNTED_CAPABILITIES);
  const others = named.reduce((left, [, count]) => left - count, requests.length);
  if (others > 0) named.push([words.others, others]);
  return [
    words.more(requests.length),
    ...named.map(([name, count]) => `${count} × ${plainLine(name, LONGEST.name, "…")}`),
  ];
}

const WORD_JOINER = "\u2060";

/**
 * Keeps a user's text on one line and in its own order, so that it cannot pose as another part of the message. An
 * invisible character breaks up web addresses, in case a chat's client makes links even in plain text.
 */
function plainLine(text: string, longest: number, cutMark: string): string {
  const characters = [...text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Cs}]/gu, " ")];
  const line = characters.slice(0, longest).join("");
  return line.replace(/:(?=\/\/)|www(?=\.)/gi, `$&${WORD_JOINER}`) + (characters.length > longest ? cutMark : "");
}
