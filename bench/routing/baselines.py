"""Top-1 of two baselines, by intent alone, on the very vectors that Reach starts from.

    pip install numpy semantic-router==1.1.1
    python bench/routing/baselines.py SETS_FOLDER MODEL_FOLDER...

Each model folder is one that `reach model pull` left in the cache. With two, the second joins in on English sets.
"""
import json, re, subprocess, sys
from pathlib import Path

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder

EMBED = """
import { json } from "node:stream/consumers";
import { loadEncoder } from "#built/routing/model/encoder.js";
const encode = await loadEncoder(process.argv[1], 1);
for (const text of await json(process.stdin)) process.stdout.write(new Uint8Array((await encode(text)).buffer));
"""


def embed(folder, texts):
    command = ["node", "--input-type=module", "-e", EMBED, str(Path(folder).resolve())]
    run = subprocess.run(command, input=json.dumps(texts).encode(), stdout=subprocess.PIPE, check=True, cwd=Path(__file__).parent)
    return np.frombuffer(run.stdout, "f4").reshape(len(texts), -1)


def spaced(name):
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.sub(r"[\W_]+", " ", name).strip().lower()


def semantic_router(texts, intents, vectors):
    class Known(DenseEncoder):
        def __call__(self, docs):
            return [vectors[doc].tolist() for doc in docs]

        async def acall(self, docs):
            return self(docs)

    routes = [Route(name=str(index), utterances=own) for index, own in enumerate(texts)]
    # With no threshold it always chooses, as top-1 asks.
    router = IndexedRouter(Known(name="known"), routes)
    return [int(router(intent, threshold=0.0).name) for intent in intents]


def main(parent, models):
    print("| set | plain cosine | semantic-router |\n| --- | --: | --: |")
    for folder in sorted(path for path in Path(parent).iterdir() if path.is_dir()):
        capabilities, queries = ([json.loads(line) for line in open(folder / f"{name}.jsonl", encoding="utf-8")] for name in ("capabilities", "queries"))
        queries = [query for query in queries if query["expect"]]
        intents = [query["intent"] for query in queries]
        texts = [[f"{spaced(c['name'])}: {c['description']}", *c.get("example_queries", [])] for c in capabilities]
        flat = [text for own in texts for text in own]
        used = models if sum(map(str.isascii, intents)) > len(intents) / 2 else models[:1]
        vectors = dict(zip(flat + intents, np.hstack([embed(model, flat + intents) for model in used]) / len(used) ** 0.5))
        owners = [index for index, own in enumerate(texts) for _ in own]
        matrix = np.array([vectors[text] for text in flat])
        choices = [
            [owners[(matrix @ vectors[intent]).argmax()] for intent in intents],
            semantic_router(texts, intents, vectors),
        ]
        shares = [np.mean([capabilities[i]["name"] in query["expect"] for i, query in zip(chosen, queries)]) for chosen in choices]
        print(f"| {folder.name} | " + " | ".join(f"{100 * share:.1f}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
