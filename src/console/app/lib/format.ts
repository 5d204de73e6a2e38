import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { language, t } from "./preferences";

export const NONE = "–";

export function count(value: number): string {
  return value.toLocaleString(language.get());
}

export function compact(value: number): string {
  return value.toLocaleString(language.get(), { notation: "compact", maximumSignificantDigits: 3 });
}

/** A share above zero is never shown as 0%, and a share below one is never shown as 100%. */
export function percent(share: number, digits = 0): string {
  const least = 10 ** -digits;
  const rounded = Number((share * 100).toFixed(digits));
  if (rounded === 0 && share > 0) return `<${least}%`;
  return rounded === 100 && share < 1 ? `>${100 - least}%` : `${rounded}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms < 3_600_000) return `${Number((ms / 60_000).toFixed(1))} min`;
  return `${Number((ms / 3_600_000).toFixed(1))} h`;
}

/** Formats the decimal's text, so that no digit is lost. */
export function cost(decimal: string): string {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 9 };
  return new Intl.NumberFormat(language.get(), digits).format((decimal || "0") as `${number}`);
}

export const DAY = { month: "short", day: "numeric" } as const;
export const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;

const dateFormats = new Map<string, Intl.DateTimeFormat>();

export function date(at: Date | number, options: Intl.DateTimeFormatOptions): string {
  const key = language.get() + JSON.stringify(options);
  const format = dateFormats.get(key) ?? new Intl.DateTimeFormat(language.get(), options);
  dateFormats.set(key, format);
  return format.format(at);
}

/** The time of day for today, and with its date otherwise. */
export function moment(timestamp: Timestamp): string {
  const [at, now] = [timestampDate(timestamp), new Date()];
  if (at.toDateString() === now.toDateString()) return date(at, { ...CLOCK, second: "2-digit" });
  return date(at, { ...DAY, ...CLOCK, year: at.getFullYear() === now.getFullYear() ? undefined : "numeric" });
}

/** The server's warnings about a change that it has made. Empty if it has none. */
export function warningText(warnings: string[]): string {
  return warnings.map((warning) => t(`Warning: ${warning}.`, `警告：${warning}。`)).join(" ");
}

/** Splits a typed list, at Chinese punctuation too. */
export function items(text: string): string[] {
  return text.split(/[\s,，、;；]+/).filter(Boolean);
}
