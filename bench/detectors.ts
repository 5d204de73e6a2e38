// Each detector's precision and recall on model-labelled texts: npx tsx bench/detectors.ts [--mistakes]
// The held-out texts were written after the detectors. Never adjust a detector to them; add to tuning.txt instead.

import { DETECTOR_NAMES } from "../src/declarations/masks.js";
import { readLabelled, score } from "./detectors/score.js";

const texts = readLabelled("held-out");
const scores = DETECTOR_NAMES.map((name) => ({ name, ...score(name, texts) }));
const share = (right: number, wrong: string[]): string =>
  `${Math.round((100 * right) / (right + wrong.length))}% (${right}/${right + wrong.length})`;

console.log(
  `${texts.length} held-out texts, ${texts.filter(({ values }) => !values.length).length} with nothing to find\n`,
);
console.log("| detector | precision | recall |\n| --- | --- | --- |");
for (const { name, right, missed, wronglyFound } of scores) {
  console.log(`| ${name} | ${share(right, wronglyFound)} | ${share(right, missed)} |`);
}
if (process.argv.includes("--mistakes")) {
  for (const { name, missed, wronglyFound } of scores) {
    for (const quote of missed) console.log(`${name} missed ${quote}`);
    for (const quote of wronglyFound) console.log(`${name} wrongly found ${quote}`);
  }
}
