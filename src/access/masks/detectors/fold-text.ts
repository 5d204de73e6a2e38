const FULL_WIDTH_OFFSET = 0xfee0;
const SPACES = "\u00a0\u2009\u202f\u3000";

const FOLDED =
  /[０-９Ａ-Ｚａ-ｚ＋－（）＠．＿\u00a0\u2009\u202f\u3000\u2010-\u2015\u2212]|\\(?:u[\da-fA-F]{4}|[nrt])(?=\w)/g;

/**
 * Gives full-width characters, spaces and dashes their ASCII forms, and keeps every offset. An escape in JSON that is
 * quoted inside the text becomes line breaks, or its last character would seem to belong to the value after it.
 */
export function foldText(text: string): string {
  FOLDED.lastIndex = 0;
  return FOLDED.test(text) ? text.replace(FOLDED, fold) : text;
}

function fold(found: string): string {
  if (found.length > 1) return "\n".repeat(found.length);
  if (found >= "！") return String.fromCharCode(found.charCodeAt(0) - FULL_WIDTH_OFFSET);
  return SPACES.includes(found) ? " " : "-";
}
