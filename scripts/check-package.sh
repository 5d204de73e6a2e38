#!/usr/bin/env bash
# Installs the package outside the checkout, from `npm pack` and from a git URL, and runs the demo from each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

(cd "$root" && npm pack --silent --pack-destination "$scratch" >/dev/null)
for source in "$scratch"/agent-reach-*.tgz "git+file://$root#$(git -C "$root" rev-parse HEAD)"; do
  project=$(mktemp -d -p "$scratch")
  (cd "$project" && npm init -y >/dev/null && npm install --engine-strict --loglevel error "$source" && npx reach demo | tail -n 3)
  test -f "$project/node_modules/agent-reach/dist/console/index.html"
  test -f "$project/node_modules/agent-reach/dist/chunks/LICENSES.txt"
done
