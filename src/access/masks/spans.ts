/** A part of a text that is to be hidden. */
export interface Span {
  start: number;
  end: number;
  kind: string;
}

/** Gives spans that are sorted and do not overlap. */
export type Finder = (text: string) => Span[];

export const NONE: Span[] = [];

/** Hands out the spans of a text for one part after another. */
export class SpanReader {
  #passed = 0;

  constructor(private readonly spans: Span[]) {}

  /** What lies in this part, counted from its start. Gives NONE itself if nothing does. */
  within(start: number, length: number): Span[] {
    const { spans } = this;
    let inside = NONE;
    for (let at = this.#passed; at < spans.length && length > 0; at++) {
      const span = spans[at] as Span;
      if (span.start >= start + length) break;
      if (span.end <= start + length) this.#passed = at + 1;
      if (span.end <= start) continue;
      if (inside === NONE) inside = [];
      inside.push({ start: Math.max(0, span.start - start), end: Math.min(length, span.end - start), kind: span.kind });
    }
    return inside;
  }
}

/** Spans that overlap become one, of the first one's kind, so that no part of either is left. */
export function joinSpans(spans: Span[]): Span[] {
  if (spans.length < 2) return spans;
  const joined: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const last = joined.at(-1);
    if (last && span.start < last.end) last.end = Math.max(last.end, span.end);
    else joined.push({ ...span });
  }
  return joined;
}

const ESCAPE = /%([2-7][\da-f])|\\u([\da-f]{4})/gi;

/** Also finds what a URL's `%40` or a quoted `\u0040` disguises. */
export function throughEscapes(find: Finder): Finder {
  return (text) => {
    const plain = find(text);
    if (!text.includes("%") && !text.includes("\\u")) return plain;
    /** For each escape: its place in the decoded text, and how much shorter that text is from then on. */
    const escapes: [at: number, saved: number][] = [];
    let saved = 0;
    const decoded = text.replace(ESCAPE, (written, byte: string | undefined, unit: string, at: number) => {
      escapes.push([at - saved, saved + written.length - 1]);
      saved += written.length - 1;
      return String.fromCharCode(Number.parseInt(byte ?? unit, 16));
    });
    if (escapes.length === 0) return plain;
    let passed = 0;
    function placeOf(at: number): number {
      while ((escapes[passed]?.[0] ?? at) < at) passed++;
      return at + (escapes[passed - 1]?.[1] ?? 0);
    }
    const disguised = find(decoded).map(({ start, end, kind }) => ({ start: placeOf(start), end: placeOf(end), kind }));
    return joinSpans([...plain, ...disguised]);
  };
}
