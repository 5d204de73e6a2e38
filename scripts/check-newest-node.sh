#!/usr/bin/env bash
# Runs the demo, and the tests of what leans on Node's own fetch and TLS, on the newest Node. Build first.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

npm install --prefix "$scratch" --no-save --no-audit --no-fund --loglevel error node@latest
newest="$scratch/node_modules/node/bin"
# By its path first, so that a failed install cannot leave the usual Node to pass in its place.
"$newest/node" --version
export PATH="$newest:$PATH"

node dist/src/cli/main.js demo | tail -n 3
node node_modules/vitest/vitest.mjs run --project embedded \
  test/stores/vectors.test.ts test/stores/etcd-access.test.ts test/adapters/proxy.test.ts
