import { Tokenizer } from "@huggingface/tokenizers";

/** From text to token ids, the opening and closing ones included. */
export type Tokenize = (text: string) => number[];

interface UnigramModel {
  type: "Unigram";
  unk_id: number;
  vocab: [piece: string, score: number][];
}

export function createTokenizer(definition: { model: { type: string } }, config: object): Tokenize {
  const { model } = definition;
  if (isXlmVocabulary(model)) return unigramTokenizer(model);
  const tokenizer = new Tokenizer(definition, config);
  return (text) => tokenizer.encode(text).ids;
}

const [OPEN, CLOSE, SPECIAL_PIECES] = [0, 2, 4];
const LONGEST_PIECE = 16;
const UNKNOWN_SCORE = -30;

function isXlmVocabulary(model: { type: string }): model is UnigramModel {
  return model.type === "Unigram" && (model as UnigramModel).vocab[CLOSE]?.[0] === "</s>";
}

/** The library builds a trie of XLM-R's 250,000 pieces, which would double the time and memory of a start. */
function unigramTokenizer({ vocab, unk_id: unknown }: UnigramModel): Tokenize {
  const ids = new Map<string, number>();
  const scores = new Float32Array(vocab.length);
  vocab.forEach(([piece, score], id) => {
    if (id >= SPECIAL_PIECES) ids.set(piece, id);
    scores[id] = id === unknown ? UNKNOWN_SCORE : score;
  });

  /** The likeliest split of one word, by Viterbi's method. */
  function split(word: string): number[] {
    const best = [{ score: 0, start: 0, id: unknown }];
    for (let end = 1; end <= word.length; end++) {
      let winner = { score: -Infinity, start: 0, id: unknown };
      for (let start = Math.max(0, end - LONGEST_PIECE); start < end; start++) {
        const id = ids.get(word.slice(start, end)) ?? (start === end - 1 ? unknown : undefined);
        if (id === undefined) continue;
        const score = (best[start]?.score as number) + (scores[id] as number);
        if (score > winner.score) winner = { score, start, id };
      }
      best.push(winner);
    }
    const pieces: number[] = [];
    for (let end = word.length; end > 0; ) {
      const { start, id } = best[end] as (typeof best)[number];
      if (id !== unknown || pieces.at(-1) !== unknown) pieces.push(id);
      end = start;
    }
    return pieces.reverse();
  }

  return (text) => [OPEN, ...(text.normalize("NFKC").match(/\S+/g) ?? []).flatMap((word) => split(`▁${word}`)), CLOSE];
}
