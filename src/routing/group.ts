import { type Phrase, similarity } from "./entry.js";
import { Pace } from "./pace.js";

const SAME_NEED = 0.5;

/** Each phrase joins the group whose first member is nearest, if that is near enough. */
export async function groupPhrases(phrases: Phrase[]): Promise<number[][]> {
  const pace = new Pace();
  const groups: { first: Phrase; members: number[] }[] = [];
  for (const [index, phrase] of phrases.entries()) {
    let nearest: { members?: number[]; alike: number } = { alike: SAME_NEED };
    for (const { first, members } of groups) {
      const alike = first.text === phrase.text ? 1 : similarity(phrase, first);
      if (alike > nearest.alike) nearest = { members, alike };
    }
    if (nearest.members) nearest.members.push(index);
    else groups.push({ first: phrase, members: [index] });
    if (pace.due()) await pace.rest();
  }
  return groups.map(({ members }) => members);
}
