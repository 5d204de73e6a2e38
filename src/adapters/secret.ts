import type { NewQuestion } from "../base/question.js";
import type { Outcome } from "./adapter.js";

/** An upstream credential, ready to send. */
export interface Secret {
  /** Under lower-case names. */
  headers: Record<string, string>;
  query: Record<string, string>;
  /** Removes the secret from a text, however it is escaped. */
  redact(text: string): string;
  /** Says that the upstream turned it down, so that a token is not used again. It may give advice for the caller. */
  rejected?(): Promise<string> | undefined;
}

export const NO_SECRET: Secret = { headers: {}, query: {}, redact: (text) => text };

export const MASK = "[redacted]";

export function createSecret(values: string[], headers: Secret["headers"], query: Secret["query"] = {}): Secret {
  const longestFirst = [...new Set(values)].sort((a, b) => b.length - a.length);
  const echoes = new RegExp(longestFirst.map((value) => [...value].map(spellingsOf).join("")).join("|"), "g");
  return { headers, query, redact: (text) => text.replace(echoes, MASK) };
}

/** A pattern for one character, as it is or as JSON, a URL or HTML may escape it. */
function spellingsOf(char: string): string {
  if (/[a-z\d]/i.test(char)) return char;
  const anyCase = (hex: string): string => hex.replace(/[a-f]/g, (it) => `[${it}${it.toUpperCase()}]`);
  const units = char.split("").map((unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
  const point = char.codePointAt(0) as number;
  const spellings = [
    units.map((unit) => `\\\\{1,4}u${anyCase(unit)}`).join(""),
    Buffer.from(char)
      .toString("hex")
      .replace(/../g, (byte) => `%(?:25)?${anyCase(byte)}`),
    `&(?:#0?${point}|#x${anyCase(point.toString(16))}|amp|lt|gt|quot|apos);`,
    `\\\\{0,3}${units.map((unit) => `\\u${unit}`).join("")}`,
  ];
  return `(?:${spellings.join("|")}${char === " " ? "|\\+" : ""})`;
}

/** The URL with the secret's query parameters added. */
export function withSecretQuery(text: string, secret: Secret): URL {
  const url = new URL(text);
  for (const [name, value] of Object.entries(secret.query)) url.searchParams.set(name, value);
  return url;
}

export function redactOutcome(outcome: Outcome, secret: Secret): Outcome {
  const clean = { ...outcome };
  if ("message" in clean) clean.message = secret.redact(clean.message);
  if ("contentJson" in clean && clean.contentJson) clean.contentJson = redactJson(clean.contentJson, secret);
  if (clean.kind === "accepted" && clean.asks)
    clean.asks = { ...clean.asks, question: redactQuestion(clean.asks.question, secret) };
  return clean;
}

export function redactQuestion(question: NewQuestion, secret: Secret): NewQuestion {
  return JSON.parse(redactJson(JSON.stringify(question), secret));
}

/** Works value by value, so that no escape hides the secret and the rest stays JSON exactly as it was written. */
export function redactJson(json: string, secret: Secret): string {
  if (!json.includes("\\") && secret.redact(json) === json) return json;
  const starts = /"|-?\d[\d.eE+-]*/g;
  let result = "";
  let copied = 0;
  for (let found = starts.exec(json); found; found = starts.exec(json)) {
    let value = found[0];
    const isString = value === '"';
    if (isString) {
      let end = starts.lastIndex;
      while (end < json.length && json[end] !== '"') end += json[end] === "\\" ? 2 : 1;
      starts.lastIndex = end + 1;
      value = JSON.parse(json.slice(found.index, end + 1));
    }
    const clean = secret.redact(value);
    if (clean === value || (!isString && clean !== MASK)) continue;
    result += json.slice(copied, found.index) + JSON.stringify(clean);
    copied = starts.lastIndex;
  }
  return result + json.slice(copied);
}
