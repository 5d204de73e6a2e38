// The lexical baseline: BM25 with k1 = 1.2 and b = 0.75, and no stemming or stop words. It shares no code with the router.

/** Lower-case words, and for Chinese characters and pairs of them. */
function termsOf(text) {
  const spaced = text.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ").toLowerCase();
  return (spaced.match(/\p{Script=Han}+|(?:(?!\p{Script=Han})[\p{L}\p{N}])+/gu) ?? []).flatMap((run) =>
    /\p{Script=Han}/u.test(run) ? [...run].flatMap((one, at, all) => (at ? [one, all[at - 1] + one] : one)) : run,
  );
}

/** Top-1 by intent alone. A capability is one document of its name, description, examples and params. */
export function bm25Top1({ capabilities, queries, earlierCalls = [] }) {
  const documents = capabilities.map(({ name, description, exampleQueries, writtenExamples = [], inputSchemas }) => {
    const params = inputSchemas.flatMap(({ properties = {} }) =>
      Object.entries(properties).map(([key, schema]) => `${key} ${schema.description ?? ""}`),
    );
    const learned = earlierCalls.filter(({ expect }) => expect[0] === name).map(({ intent }) => intent);
    return termsOf([name, description, ...exampleQueries, ...writtenExamples, ...learned, ...params].join(" "));
  });
  const average = documents.reduce((sum, { length }) => sum + length, 0) / documents.length;
  const postings = new Map();
  for (const [index, terms] of documents.entries()) {
    for (const term of terms) {
      const counts = postings.get(term) ?? new Map();
      postings.set(term, counts.set(index, (counts.get(index) ?? 0) + 1));
    }
  }
  const inScope = queries.filter(({ expect }) => expect.length > 0);
  const right = inScope.filter(({ intent, expect }) => {
    const scores = documents.map(() => 0);
    for (const term of new Set(termsOf(intent))) {
      const counts = postings.get(term) ?? new Map();
      const rarity = Math.log(1 + (documents.length - counts.size + 0.5) / (counts.size + 0.5));
      for (const [index, count] of counts) {
        scores[index] += (rarity * count) / (count + 1.2 * (0.25 + (0.75 * documents[index].length) / average));
      }
    }
    return expect.includes(capabilities[scores.indexOf(Math.max(...scores))].name);
  });
  return right.length / inScope.length;
}
