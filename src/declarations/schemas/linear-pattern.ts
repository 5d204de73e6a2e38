import { createRequire } from "node:module";
import { LRUCache } from "lru-cache";
import type { RE2Set } from "re2js";
import { trySpend } from "../effort.js";
import { type Re2Source, toRe2 } from "./re2-syntax.js";

const STEPS_TO_COMPILE_AN_INSTRUCTION = 2000;
/** For each character and instruction, when the automaton has no state cached. */
const STEPS_TO_RUN_AN_INSTRUCTION = 25;
const CACHED_STATE_BYTES = 32 * 1024;
const SURROGATE = /[\ud800-\udfff]/;

// Only a set of patterns lets its cache of states be bounded. `false` stands for a pattern that RE2 refused.
const compiled = new LRUCache<string, RE2Set | false>({ max: 500 });
let engine: typeof import("re2js") | undefined;

/**
 * Tests a text in linear time, within the allowance of bounded work. It gives `undefined` when the pattern has no such
 * form or the allowance is too small. So it never runs under the watchdog, which could stop it half way through a change
 * to its cache.
 */
export function createLinearTest(source: string, unicode: boolean): (text: string) => boolean | undefined {
  const re2 = toRe2(source, unicode);
  if (!re2) return () => undefined;
  return (text) => {
    if (!unicode && SURROGATE.test(text)) return undefined;
    if (!trySpend((text.length + 1) * re2.size * STEPS_TO_RUN_AN_INSTRUCTION)) return undefined;
    const set = compiled.get(re2.source) ?? compile(re2);
    return set ? set.match(text).length > 0 : undefined;
  };
}

function compile({ source, size }: Re2Source): RE2Set | false {
  if (!trySpend(size * STEPS_TO_COMPILE_AN_INSTRUCTION + source.length * 20)) return false;
  // Most servers never meet such a pattern.
  engine ??= createRequire(import.meta.url)("re2js") as typeof import("re2js");
  let set: RE2Set | false = new engine.RE2Set(engine.RE2Set.UNANCHORED, 0, CACHED_STATE_BYTES);
  try {
    set.add(source);
    set.compile();
  } catch (error) {
    if (!(error instanceof engine.RE2JSException)) throw error;
    set = false;
  }
  compiled.set(source, set);
  return set;
}
