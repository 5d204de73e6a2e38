import { holdsAt, type Rule, type Span, spanOf } from "./rule.js";

/** Latin and Cyrillic. Chinese is left out, since no space would say where the address starts and ends. */
const LETTER = String.raw`A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0400-\u04ff`;
const NAME = String.raw`[${LETTER}\d_][${LETTER}\d_.%+'-]{0,63}`;
const DOMAIN = String.raw`(?:[${LETTER}\d-]{1,63}\.){1,8}(?:xn--[a-z\d-]{2,59}|[${LETTER}]{2,24})`;

/** As in `logo@2x.png` and `react@19.0.0-rc.next`. */
const FILE_OR_VERSION = /^\d+\.\d+\.\d|\.(?:png|jpe?g|gif|svg|webp|js|css|json|service)$/i;
const followsUrlUser = holdsAt(/(?<=:\/\/[\w.%:-]{1,128})/);

export function createEmailRules(): Rule[] {
  // It starts at the @ and looks back for the name, so that text without one costs a single scan.
  return [{ pattern: new RegExp(`@(?<=(${NAME})@)(${DOMAIN})`), confirm }];
}

function confirm(match: RegExpExecArray, text: string): Span | undefined {
  const [name, domain] = [match[1] as string, match[2] as string];
  const { end } = spanOf(match);
  const isRepository = name === "git" && text[end] === ":";
  if (isRepository || FILE_OR_VERSION.test(domain) || followsUrlUser(text, match.index)) return undefined;
  return { start: match.index - name.length, end };
}
