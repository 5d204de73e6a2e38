// Which headers of a reply a receipt may hold. All names are in lower case.

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const OF_TRANSPORT = /^(content-(type|length|encoding)|transfer-encoding|connection|access-control-.+)$/;

const PAGING = [
  "link|content-range|next-range",
  "(x-)?(wp-)?total(-?(count|pages|results|items|records))?",
  "x-(page|per-page|offset|limit|has-more|cursor)(-(count|size|number))?",
  "(x-)?(next|prev|previous)-?(page|cursor|link|marker|offset|token|page-?token)",
  "(x-)?(ms-)?continuation(-?token)?",
  "(x-)?pagination(-.+)?",
].join("|");
const RATE_LIMIT = "retry-after(-ms)?|(.+-)?rate-?limit(-.+)?";
const USUAL = new RegExp(`^(${PAGING}|${RATE_LIMIT})$`);

const SECRET =
  /cookie|auth(?!or(-|$))|secret|passw|credential|session|[cx]srf|jwt|bearer|(api|access|private|subscription)[-_]?key/;
const HARMLESS_TOKEN = /page|paging|pagination|next|prev|continuation|cursor|sync|limit|tokens/;

/** Whether it is about paging or rate limits, and so is kept without being named. */
export function isUsualHeader(name: string): boolean {
  return USUAL.test(name);
}

/** Whether its name says that it holds a cookie or a credential. Such a header is never kept. */
export function isSecretHeader(name: string): boolean {
  if (name.endsWith("oauth-scopes")) return false;
  return SECRET.test(name) || (name.includes("token") && !HARMLESS_TOKEN.test(name));
}

/** Of the headers that a document names, those that a declaration has to name for them to be kept. */
export function headersToDeclare(named: string[]): string[] | undefined {
  const names = [...new Set(named.map((name) => name.toLowerCase()))].filter(
    (name) => NAME.test(name) && !isUsualHeader(name) && !isSecretHeader(name) && !OF_TRANSPORT.test(name),
  );
  return names.length > 0 ? names.sort() : undefined;
}

/** Twice what the HTTP client reads of a reply's head. */
const MOST_CHARACTERS = 32 * 1024;

/** What may be stored of the headers that a provider reports with its result. */
export function storableHeaders(reported: Record<string, string>): Record<string, string> | undefined {
  let room = MOST_CHARACTERS;
  const kept: [string, string][] = [];
  for (const [given, value] of Object.entries(reported)) {
    const name = given.toLowerCase();
    if (name.length + value.length > room || !NAME.test(name) || isSecretHeader(name)) continue;
    room -= name.length + value.length;
    kept.push([name, value]);
  }
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
