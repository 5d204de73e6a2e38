import { readFileSync } from "node:fs";
import { createFinder, type Finding } from "../../src/access/masks/detectors/detectors.js";
import type { DetectorName } from "../../src/declarations/masks.js";

export interface LabelledText {
  text: string;
  values: Finding[];
}

export interface Score {
  right: number;
  missed: string[];
  wronglyFound: string[];
}

/** Reads a file of this folder. Its first lines describe the form. */
export function readLabelled(name: "tuning" | "held-out"): LabelledText[] {
  const lines = readFileSync(new URL(`${name}.txt`, import.meta.url), "utf8").split(/\r?\n/);
  return lines.filter((line) => line && !line.startsWith("# ")).map(parseLine);
}

function parseLine(line: string): LabelledText {
  const labelled: LabelledText = { text: "", values: [] };
  for (const part of line
    .replaceAll("¦", "")
    .replaceAll("↵", "\n")
    .split(/(?=⟦)|⟧/)) {
    const [, kind, value = part] = /^⟦(\w+):(.*)$/s.exec(part) ?? [];
    const start = labelled.text.length;
    if (kind) labelled.values.push({ start, end: start + value.length, kind: kind as DetectorName });
    labelled.text += value;
  }
  return labelled;
}

/**
 * Runs one detector alone. A value counts as found only if all of it is hidden. A finding is wrong if it touches no
 * value of the detector's kind, unless it lies inside one of another kind, as a mobile number does in an email address.
 */
export function score(name: DetectorName, texts: LabelledText[]): Score {
  const find = createFinder([name]);
  const result: Score = { right: 0, missed: [], wronglyFound: [] };
  const covers = (outer: Finding, inner: Finding): boolean => outer.start <= inner.start && outer.end >= inner.end;
  for (const { text, values } of texts) {
    const wanted = values.filter(({ kind }) => kind === name || (name === "phone" && kind === "cn_mobile"));
    const found = find(text);
    const quote = ({ start, end }: Finding): string => `${text.slice(start, end)} in: ${text}`;
    for (const value of wanted) {
      if (found.some((finding) => covers(finding, value))) result.right++;
      else result.missed.push(quote(value));
    }
    for (const finding of found) {
      const touches = wanted.some(({ start, end }) => start < finding.end && finding.start < end);
      if (!touches && !values.some((value) => covers(value, finding))) result.wronglyFound.push(quote(finding));
    }
  }
  return result;
}
