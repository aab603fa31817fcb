import signal

from .. import objects
from ..api import Json
from ..case import Case
from ..deployment import LEASE, Controller, await_policies
from ..process import until

LIMITS = "roles.red.limits = 'cpus:4'\nroles.blue.limits = 'cpus:2'"
SHORT = "4s"


class Failures(Case):
    def start_pair(self, config: str, lease: str) -> tuple[Controller, Controller]:
        leader = self.start(config, lease=lease)
        leader.until("it leads", leader.leads)
        standby = self.start(config, lease=lease)
        standby.text("/health")
        self.assertFalse(standby.leads())
        return leader, standby

    def fill_to_the_limits(self) -> tuple[list[Json], list[Json]]:
        self.node(32)
        self.limit(4, "red")
        self.limit(2, "blue")
        red, blue = self.pods(16, "red"), self.pods(8, "blue")
        self.assert_running((red, 4), (blue, 2))
        return red, blue

    def test_standby_goes_on_after_kill_9_and_no_limit_is_passed(self) -> None:
        leader, standby = self.start_pair(LIMITS, SHORT)
        red, blue = self.fill_to_the_limits()
        # It dies amid the admissions that these ends allow.
        self.set_phase("Succeeded", *self.running(red)[:3])
        leader.kill()
        self.finish(*self.running(blue))
        self.assert_running((red, 4), (blue, 2))
        self.assertTrue(standby.leads())
        self.finish(*self.running(red + blue))
        self.assert_running((red, 4), (blue, 2))

    def test_leader_that_was_stopped_admits_nothing_when_it_wakes(self) -> None:
        leader, standby = self.start_pair(LIMITS, SHORT)
        red, blue = self.fill_to_the_limits()
        leader.send(signal.SIGSTOP)
        # What it reads first on waking tells it that there is room.
        self.finish(*self.running(red))
        self.assert_running((red, 4), (blue, 2))
        standby.send(signal.SIGSTOP)
        before = len(self.cluster.audit())
        leader.send(signal.SIGCONT)
        until("it to step down", lambda: not leader.leads())
        standby.send(signal.SIGCONT)
        self.assertEqual([request for request in self.cluster.audit()[before:] if request["verb"] == "patch"], [])
        self.assert_running((red, 4), (blue, 2))

    def test_api_server_restart_passes_no_limit_and_a_missed_deletion_is_noticed(self) -> None:
        self.start_pair(LIMITS, "8s")
        red, blue = self.fill_to_the_limits()
        lost = self.running(red)[0]
        self.set_phase("Succeeded", *self.running(blue))
        self.cluster.api_server.kill()
        # No watch will ever tell of this, and so the old ones expire.
        self.cluster.erase(f"/registry/pods/red/{lost['metadata']['name']}")
        self.cluster.start_api_server()
        # A new scheduler is quicker than the old one's back-off.
        self.cluster.scheduler.kill()
        self.cluster.start_scheduler()
        await_policies(self.api)
        until("a new list", lambda: lost["metadata"]["uid"] not in self.observer.pods)
        red = [pod for pod in red if pod["metadata"]["uid"] != lost["metadata"]["uid"]]
        self.assert_running((red, 4), (blue, 2))
        self.finish(*self.running(red + blue))
        self.assert_running((red, 4), (blue, 2))

    def test_sigterm_hands_over_the_lease_and_decay_remembers(self) -> None:
        leader, standby = self.start_pair("allocator.role_sorter = 'decay'", "15s")
        self.node(4)
        past = self.await_running([self.pod("blue", 4)])
        usage = "allocator/mesos/role_sorter/decay/roles/blue/usage"
        until("some usage", lambda: leader.json("/metrics/snapshot").get(usage))
        # Nothing in the cluster tells of blue's past any more.
        self.api.delete(objects.path(past[0]))
        obstacle = self.await_running([self.pod("default", 4)])
        blue, red = self.pod("blue", 4), self.pod("red", 4)
        self.assert_waiting(blue, red)
        holder = self.api.get(LEASE)["spec"]["holderIdentity"]
        leader.stop()
        self.assertNotEqual(self.api.get(LEASE)["spec"].get("holderIdentity"), holder)
        until("the memory", lambda: standby.json("/metrics/snapshot").get(usage))
        self.finish(*obstacle)
        self.assert_running(([blue], 0), ([red], 1))
