#!/usr/bin/env bash
# Has promtool check the example alert, and the metrics of a service with every kind of metric at work.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'kill "${service:-}" 2>/dev/null || true; rm -rf "$work"' EXIT

promtool check rules "$root/examples/alerts.yml"
promtool test rules "$root/tests/e2e/prometheus-rules.yml"

cat > "$work/allot.toml" <<'END'
allocator = { role_sorter = "decay", framework_sorter = "decay", shadow_sorters = ["fifo"] }
agents = [{ resources = "cpus:4;mem:1024;gpus:1" }]
roles.eng = { guarantees = "cpus:3", limits = "mem:512" }
roles.'a"b\c{d},é'.guarantees = "cpus:1"
END
touch "$work/log"
"${1:?usage: prometheus.sh ALLOT}" serve --config "$work/allot.toml" --listen 127.0.0.1:0 2> "$work/log" &
service=$!
url=$(timeout 30 sh -c 'until grep -o "http://127.0.0.1:[0-9]*" "$0"; do sleep 0.05; done' "$work/log")
call() { curl --silent --show-error --fail --noproxy '*' -H 'Content-Type: application/json' "$url$1" "${@:2}"; }

for role in eng/web eng/db eng/db; do
  call /v1/jobs -d "{\"role\": \"$role\", \"resources\": \"cpus:2\"}" > /dev/null
done
call /metrics > "$work/metrics"
promtool check metrics < "$work/metrics"

# promtool would accept an alert on a metric that does not exist.
for name in $(grep -o 'allot_[a-z_]*' "$root/examples/alerts.yml" | sort -u); do
  grep -q "^$name{" "$work/metrics" || { echo "the alert reads $name, which the service lacks"; exit 1; }
done
echo "promtool accepts $(grep -vc '^#' "$work/metrics") samples."
