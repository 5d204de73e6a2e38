import { createScanner } from "jsonc-parser";

// Params and results stay text from end to end: JSON.parse would round a 19-digit id.

export interface Piece {
  text: string;
  kind?: "key" | "string" | "literal";
}

/** Indents a JSON text, keeping each token as it was written. Stops after about `maxChars`. */
export function layOut(json: string, maxChars: number): { pieces: Piece[]; whole: boolean } {
  const scanner = createScanner(json, true);
  const pieces: Piece[] = [];
  let [depth, before, room] = [0, "", maxChars];
  while (room > 0) {
    scanner.scan();
    const text = json.slice(scanner.getTokenOffset(), scanner.getPosition());
    if (text === "") return { pieces, whole: true };
    const [opened, closes] = [before === "{" || before === "[", text === "}" || text === "]"];
    if (opened) depth++;
    if (closes) depth--;
    const gap =
      opened !== closes || before === "," ? `\n${"  ".repeat(Math.max(0, depth))}` : before === ":" ? " " : "";
    if (text === ":") Object.assign(pieces.at(-1) ?? {}, { kind: "key" });
    if (gap) pieces.push({ text: gap });
    const kind = text.startsWith('"') ? "string" : /^[\w-]/.test(text) ? "literal" : undefined;
    pieces.push({ text: (kind === "string" ? readable(text) : text).slice(0, room), kind });
    room -= gap.length + text.length;
    before = text;
  }
  return { pieces, whole: false };
}

/**
 * Many encoders escape every Chinese character. Letters are shown as letters; other escapes stay.
 * Characters that change the direction of text are shown as escapes. Otherwise an approver could read one value and
 * grant another.
 */
function readable(literal: string): string {
  const marked = literal.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
  return marked.replace(/\\(?:u([\da-f]{4})|.)/gi, (escaped, hex?: string) => {
    const char = hex ? String.fromCharCode(Number.parseInt(hex, 16)) : "";
    return /[\p{L}\u3001-\u3011\uff01-\uff5e]/u.test(char) ? char : escaped;
  });
}
