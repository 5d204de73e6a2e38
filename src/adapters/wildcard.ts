/** Whether `text` fits a pattern in which `*` stands for any run of characters. It never backtracks. */
export function fitsWildcard(pattern: string, text: string): boolean {
  const star = pattern.indexOf("*");
  if (star < 0) return pattern === text;
  if (star === pattern.length - 1) return text.startsWith(pattern.slice(0, star));
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop() as string;
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const part of middle) {
    at = text.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return text.length - last.length >= at && text.endsWith(last);
}
