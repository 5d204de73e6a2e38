import { termsOf } from "./words.js";

// A small catalogue cannot tell "the" from "refund" by how rare they are in it, so grammar words are named here.
const GRAMMAR = new Set(
  termsOf(`a about am an and any are as at be been by can could did do does for from give had has have he help her here
    him his i if in into is it its just let like me my need now of on one or our please s she should so some that the
    their them then there these they this those to us want was we were will with would you your
    的 了 着 过 吗 呢 吧 啊 呀 嘛 我 你 他 她 它 们 这 那 个 些 一 下 把 给 帮 请 要 想 来 去 是 在 有 和 就 都 也 还 份 张`),
);

/** From 0.25 for a term that is all grammar to 1 for one that has none. */
export function substanceOf(term: string): number {
  if (GRAMMAR.has(term)) return 0.25;
  if (term.length !== 2 || term < "\u3400") return 1;
  const grammatical = Number(GRAMMAR.has(term[0] as string)) + Number(GRAMMAR.has(term[1] as string));
  return 1 - 0.375 * grammatical;
}
