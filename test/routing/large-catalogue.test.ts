import fc from "fast-check";
import { expect, test } from "vitest";
import { Sketches } from "../../src/routing/sketches.js";
import { WordIndex } from "../../src/routing/word-index.js";
import { ask, embeddingEndpoint, register, TOOLS, testRouter, tool } from "./support.js";

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647 - 0.5;
}

test("among thousands of sketches a near vector is found, and a deleted one is not", () => {
  const vectors = Array.from({ length: 3000 }, () => Float32Array.from({ length: 384 }, random));
  const sketches = new Sketches();
  for (const [slot, vector] of vectors.entries()) sketches.set(slot, vector);
  const near = (slot: number) => (vectors[slot] as Float32Array).map((value) => value + 0.3 * random());
  const slots = Array.from({ length: 100 }, (_, index) => 30 * index);
  expect(slots.map((slot) => sketches.nearest(near(slot), 1)[0])).toEqual(slots);
  expect(sketches.estimates(near(7))[7]).toBeCloseTo(0.96, 1);

  sketches.delete(30);
  expect(sketches.nearest(near(30), 4)).not.toContain(30);
  sketches.set(30, near(60));
  expect(sketches.nearest(near(60), 2).sort()).toEqual([30, 60]);
});

test("a word index that has been changed scores as one that was built afresh", () => {
  const terms = fc.array(fc.constantFrom("w", "x", "y", "z"), { minLength: 1, maxLength: 5 });
  const changes = fc.array(fc.tuple(fc.nat(5), fc.option(terms)), { maxLength: 60 });
  const property = fc.property(changes, terms, (steps, query) => {
    const [changed, fresh, documents] = [new WordIndex(), new WordIndex(), new Map<number, string[]>()];
    for (const [slot, next] of steps) {
      const old = documents.get(slot);
      if (old) changed.remove(slot, old);
      documents.delete(slot);
      if (!next) continue;
      changed.add(slot, next);
      documents.set(slot, next);
    }
    for (const document of documents) fresh.add(...document);
    const scoresOf = (index: WordIndex) => [0, 1, 2, 3, 4, 5].map((slot) => index.scores(query).scores[slot] ?? 0);
    expect(scoresOf(changed)).toEqual(scoresOf(fresh));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a catalogue too large to compare in full is still routed, narrowed and guarded against capture", async () => {
  const word = () => (random() + 1).toString(36).slice(2).replace(/\d/g, "").slice(0, 6);
  const filler = Array.from({ length: 1200 }, (_, index) => tool(`f${index}`, `${word()} ${word()} ${word()} a city`));
  const parcel = tool("parcel.track", "Track a parcel", { domain: "post", exampleQueries: ["where is my parcel"] });
  const router = await testRouter((await embeddingEndpoint()).settings);
  await register(router, [...filler, ...TOOLS, parcel]);
  const forecast = "get the weather forecast for a city";
  expect(await router.route(ask(forecast))).toMatchObject({ decision: "matched", leader: "weather.get" });
  expect((await router.route(ask(forecast, { domain: "post" }))).candidates).toMatchObject([
    { capability: parcel.name },
  ]);
  const thief = tool("games", "Play board games", { exampleQueries: ["roll the dice", "where is my parcel"] });
  expect(await router.overlaps("t", [thief])).toMatchObject([
    { other: parcel.name, capturedExamples: parcel.exampleQueries },
  ]);
});
