#!/usr/bin/env bash
# Installs mesoshttp, and has it run tasks through ALLOT and the example runner.
set -euo pipefail
root=$(dirname "$0")/../..
venv=$root/target/mesoshttp
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check mesoshttp==0.4.2
exec timeout 120 "$venv/bin/python" "$root/tests/e2e/mesoshttp_tasks.py" "${1:?usage: mesoshttp.sh ALLOT}"
