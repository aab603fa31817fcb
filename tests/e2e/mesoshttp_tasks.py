"""Unmodified mesoshttp launches three tasks on the example runner: one finishes, one fails and one is killed."""

import contextlib
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RUNNER = Path(__file__).resolve().parents[2] / "examples/runner.py"
GREETING = "grüß dich"
# Each task's command, and how it must end.
TASKS = {
    "écho": ('printf %s "$GREETING" > "$PROOF"', "TASK_FINISHED"),
    "fail": ("exit 3", "TASK_FAILED"),
    "sleep": ("sleep 60", "TASK_KILLED"),
}


@contextlib.contextmanager
def running(log: Path, *command: str | Path) -> Iterator[None]:
    with log.open("w") as stderr, subprocess.Popen(command, cwd=log.parent, stderr=stderr) as process:
        try:
            yield
        except BaseException:
            print(log.read_text(), file=sys.stderr)
            raise
        finally:
            process.terminate()


def address(log: Path) -> str:
    for _ in range(600):
        if found := re.search(r'listening on (http://[0-9.:]+)["\n]', log.read_text()):
            return found[1]
        time.sleep(0.05)
    sys.exit("the service did not start")


def schedule(url: str, proof: Path) -> dict[str, str]:
    """Runs the tasks, tears the framework down, and gives each task's last state."""
    client = importlib.import_module("mesoshttp.client").MesosClient([url], frameworkName="e2e", max_reconnect=1)
    # So that only a teardown, and not a closed connection, removes the framework.
    client.set_failover_timeout(3600)
    waiting, states = list(TASKS), dict[str, str]()

    def on_offers(offers: list[Any]) -> None:
        for offer in offers:
            if not waiting:
                offer.decline()
                continue
            name = waiting.pop()
            variables = [{"name": "GREETING", "value": GREETING}, {"name": "PROOF", "value": str(proof)}]
            task = {
                "name": name,
                "task_id": {"value": name},
                "agent_id": offer.get_offer()["agent_id"],
                "resources": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}}],
                "command": {"value": TASKS[name][0], "environment": {"variables": variables}},
            }
            offer.accept([task], {"filters": {"refuse_seconds": 0}})

    def on_update(update: dict[str, Any]) -> None:
        status = update["status"]
        name = status["task_id"]["value"]
        states[name] = status["state"]
        if (name, states[name]) == ("sleep", "TASK_RUNNING"):
            client.get_driver().kill(status["agent_id"]["value"], name)
        if len(states) == len(TASKS) and "TASK_RUNNING" not in states.values():
            client.tearDown()

    client.on(client.OFFERS, on_offers)
    client.on(client.UPDATE, on_update)
    thread = threading.Thread(target=client.register, daemon=True)
    thread.start()
    thread.join(60)
    return states


def main() -> None:
    allot = Path(sys.argv[1]).resolve()
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config, log, proof = folder / "allot.toml", folder / "serve.log", folder / "proof"
        # mesoshttp acts on a teardown only at the next event.
        config.write_text('[serve]\nheartbeat_interval = "200ms"\n')
        with running(log, allot, "serve", "--config", config, "--listen", "127.0.0.1:0", "--data-dir", "data"):
            url = address(log)
            with running(folder / "runner.log", sys.executable, RUNNER, "--server", url, "--resources", "cpus:3"):
                states = schedule(url, proof)
                assert states == {task: end for task, (_, end) in TASKS.items()}, states
                assert proof.read_text(encoding="utf-8") == GREETING
                with urllib.request.urlopen(f"{url}/frameworks") as reply:
                    frameworks = json.load(reply)
                assert [ended["name"] for ended in frameworks["completed_frameworks"]] == ["e2e"], frameworks
    print(f"mesoshttp saw {states}, and tore its framework down")


if __name__ == "__main__":
    main()
