import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";

/** How many characters of a text, and how many levels of lists and objects, are kept. */
interface Detail {
  characters: number;
  levels: number;
}

const LEAST: Detail = { characters: 8, levels: 0 };
const DETAILS: Detail[] = [
  ...[400, 200, 100, 50, 25, 12].map((characters) => ({ characters, levels: 8 })),
  ...[3, 2, 1].map((levels) => ({ characters: 12, levels })),
  { characters: 25, levels: 0 },
  LEAST,
];
/** Keys and numbers say the most, so only absurd ones are cut. */
const LONGEST_KEY_OR_NUMBER = 40;

const lengthOf = (text: string): number => [...text].length;
const cut = (text: string, most: number): string =>
  lengthOf(text) > most ? `${[...text].slice(0, most).join("")}…` : text;

/**
 * Writes params in at most `room` characters by shortening their values, so that a long one cannot push another out of
 * sight. `leftOut` counts the params for which there is no room even so.
 */
export function shortenParams(params: JsonObject, room: number): { text: string; isWhole: boolean; leftOut: number } {
  const whole = stringifyJson(params);
  if (lengthOf(whole) <= room) return { text: whole, isWhole: true, leftOut: 0 };
  for (const detail of DETAILS) {
    const text = `{${membersOf(params, detail).join(",")}}`;
    if (lengthOf(text) <= room) return { text, isWhole: false, leftOut: 0 };
  }
  const members = membersOf(params, LEAST);
  let used = "{…}".length;
  const shown = members.filter((member) => {
    used += lengthOf(member) + 1;
    return used <= room;
  });
  return { text: `{${[...shown, "…"].join(",")}}`, isWhole: false, leftOut: members.length - shown.length };
}

function membersOf(object: JsonObject, detail: Detail): string[] {
  return Object.entries(object).map(
    ([key, value]) => `${JSON.stringify(cut(key, LONGEST_KEY_OR_NUMBER))}:${written(value as Json, detail)}`,
  );
}

function written(value: Json, { characters, levels }: Detail): string {
  const below = { characters, levels: levels - 1 };
  if (typeof value === "string") return JSON.stringify(cut(value, characters));
  if (isJsonObject(value)) return levels > 0 ? `{${membersOf(value, below).join(",")}}` : "{…}";
  if (!Array.isArray(value)) return cut(stringifyJson(value), LONGEST_KEY_OR_NUMBER);
  const items = value.slice(0, levels > 0 ? Math.floor(characters / 10) : 0).map((item) => written(item, below));
  return `[${[...items, ...(items.length < value.length ? ["…"] : [])].join(",")}]`;
}
