export interface Span {
  start: number;
  end: number;
}

/** One way in which a value is written. */
export interface Rule {
  /**
   * Matches a candidate. To stay linear, each repetition is bounded, or cannot start again inside the characters that
   * it has passed. The patterns for numbers are joined into one, so they cannot refer back to a group.
   */
  pattern: RegExp;
  /** The value's place, if the candidate is one. It must end after the match's start. */
  confirm: (match: RegExpExecArray, text: string) => Span | undefined;
}

export function spanOf(match: RegExpExecArray): Span {
  return { start: match.index, end: match.index + match[0].length };
}

/** Makes a test of whether a pattern, usually a lookbehind or a lookahead, holds at one place in a text. */
export function holdsAt(pattern: RegExp): (text: string, index: number) => boolean {
  const sticky = new RegExp(pattern, `${pattern.flags}y`);
  return (text, index) => {
    sticky.lastIndex = index;
    return sticky.test(text);
  };
}
