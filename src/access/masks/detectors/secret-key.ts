import { holdsAt, type Rule, type Span, spanOf } from "./rule.js";

/** Keys that their issuer marks with a prefix. A checksum is not tested: a key with one wrong character still leaks. */
const PREFIXED = [
  /(?:AKIA|ASIA)[A-Z\d]{16}(?![A-Za-z\d])/, // AWS
  /(?:LTAI|AKID|AKLT)[A-Za-z\d]{12,}/, // Alibaba Cloud, Tencent Cloud, Volcengine
  /(?:AIza|GOCSPX-|ya29\.)[\w-]{24,}/, // Google
  /(?:gh[pousr]_|github_pat_|glpat-|pypi-|xox[abeprs]-|xapp-)[\w-]{20,}/, // GitHub, GitLab, PyPI, Slack
  /(?:npm|hf|gsk)_[A-Za-z\d]{30,}/, // npm, Hugging Face, Groq
  /sk-[\w-]{20,}/, // OpenAI, Anthropic, DeepSeek and many other model services
  /[sr]k_(?:live|test)_[A-Za-z\d]{16,}/, // Stripe
  /whsec_[A-Za-z\d+/]{24,}={0,2}/, // Standard Webhooks
  /SG\.[\w-]{22}\.[\w-]{43}/, // SendGrid
  /(?:reach|link)_[\w-]{43,}/, // Reach and Link
  /eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{2,}\.[\w-]{16,}/, // a signed JWT
];

const NAMES = "(?:api|access|secret|private|app)[ _-]?key|secret|token|password|passwd|密钥|秘钥|令牌|密码";
const namesCursor = holdsAt(/(?<=(?:page|next|continuation|sync)[_-]?token)/i);
const KEY_BODY_END = /-----|"/g;
const startsKeyBody = holdsAt(/[^"]{0,200}?[A-Za-z\d+/]{32}/);

export function createSecretKeyRules(): Rule[] {
  return [
    {
      pattern: new RegExp(String.raw`\b(?:${PREFIXED.map(({ source }) => source).join("|")})`),
      confirm: (match) => (isPlaceholderOrWords(match[0]) ? undefined : spanOf(match)),
    },
    { pattern: /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----/, confirm: confirmPrivateKey },
    {
      // The password in a URL.
      pattern: /:\/\/[\w.%-]{0,64}:([^\s/@"<>{}$*]{1,128})(?=@[\w[])/,
      confirm: lastGroup,
    },
    {
      // A value with no prefix of its own, after a word that says what it is.
      pattern: new RegExp(
        String.raw`(?:(${NAMES})[\\"' ]{0,3}[:：=是为][\\"' ]{0,3}|bearer |authorization: basic )([\w+/~-][\w+/~.-]{14,}[\w+/~-]={0,2})`,
        "i",
      ),
      confirm: (match, text) => {
        const value = match[2] as string;
        const isCursor = namesCursor(text, match.index + (match[1]?.length ?? 0));
        return isCursor || !/\d/.test(value) || isPlaceholderOrWords(value) ? undefined : lastGroup(match);
      },
    },
  ];
}

/** A random key has a run of letters and digits that is not one word, as `sk-learn-for-beginners-2` has not. */
function isPlaceholderOrWords(value: string): boolean {
  if (/^(?:AKIA|ASIA)/.test(value)) return false;
  return /x{8}/i.test(value) || !/[A-Za-z]\d{1,20}[A-Za-z]|[a-z][A-Z]{2}|[A-Z][a-z][A-Z]|\d{8}|[a-z]{20}/.test(value);
}

function lastGroup(match: RegExpExecArray): Span {
  const { end } = spanOf(match);
  return { start: end - (match.at(-1) as string).length, end };
}

/** A key that was cut off before its last line is hidden up to the end of its string. */
function confirmPrivateKey(match: RegExpExecArray, text: string): Span | undefined {
  const { start, end } = spanOf(match);
  if (!startsKeyBody(text, end)) return undefined;
  KEY_BODY_END.lastIndex = end;
  const bodyEnd = KEY_BODY_END.exec(text)?.index ?? text.length;
  const lastLine = match[0].replace("BEGIN", "END");
  return { start, end: bodyEnd + (text.startsWith(lastLine, bodyEnd) ? lastLine.length : 0) };
}
