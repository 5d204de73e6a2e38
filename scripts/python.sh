#!/bin/sh
# check:    the Python stubs are current, and ruff and mypy pass.
# generate: writes the stubs from proto/.
# format:   lets ruff fix what it can.
set -eu
cd "$(dirname "$0")/.."

pins=sdk/python/requirements
tools="${REACH_TEST_TOOLS:-$(cd -P node_modules/.. && pwd)/.tools}"
venv="$tools/python-check-$(cat $pins/runtime.txt $pins/check.txt | cksum | cut -d' ' -f1)"
if [ ! -e "$venv/installed" ]; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet -r $pins/check.txt
  touch "$venv/installed"
fi
PATH="$venv/bin:$PATH"
config=sdk/python/pyproject.toml
sources="sdk/python examples/langchain test/behaviours test/python scripts/python-stubs.py"
ruff() { command ruff "$@" --config $config --exclude _gen $sources; }

case "${1:-}" in
  check)
    python scripts/python-stubs.py --check
    ruff check
    ruff format --check
    mypy --config-file $config sdk/python/src
    ;;
  generate) python scripts/python-stubs.py ;;
  format) ruff format && ruff check --fix ;;
  *) echo "Usage: $0 check|generate|format" >&2 && exit 2 ;;
esac
