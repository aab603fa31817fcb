//! Writes that really fail, because the kernel limits the size of the service's files.

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

use super::durability::{CLUSTER, furnish, operator, reserved, set_limit, set_weight, state, submit};
use super::framework::{Framework, launch, task};
use super::scheduler::{cpus, gist};
use super::{Server, until};

fn limit_files(server: &Server, bytes: Option<u64>) {
    let usual = getrlimit(Resource::Fsize);
    let limit = Rlimit { current: bytes.or(usual.current), ..usual };
    prlimit(Pid::from_raw(server.pid() as i32), Resource::Fsize, limit).unwrap();
}

fn is_healthy(server: &Server) -> bool {
    server.post("/api/v1", json!({"type": "GET_HEALTH"})).1["get_health"]["healthy"] == true
}

#[test]
fn a_failed_write_fails_the_call_and_leaves_memory_as_the_disk_is() {
    let mut server = Server::start(CLUSTER);
    let _stream = furnish(&server);
    let before = state(&server);
    limit_files(&server, Some(1024));

    let (status, reply) = server.post("/v1/jobs", json!({"role": "new", "resources": "cpus:1"}));
    assert!(status == 503 && reply["error"].as_str().unwrap().contains("nothing was changed"), "{reply}");
    let reservation = json!({"agent_id": {"value": "a"}, "resources": [reserved("mem", 1)]});
    let statuses = [
        set_weight(&server, "eng", 9.0),
        set_limit(&server, "eng", 9).unwrap(),
        operator(&server, "reserve_resources", reservation).unwrap(),
        server.put("/v1/agents/c", json!({"resources": "cpus:1"})).0,
        server.delete("/v1/agents/a").0,
        server.delete("/v1/jobs/3").0,
        server.put("/v1/plugins", json!({"role_sorter": "drf"})).0,
    ];
    // Loading a plugin writes a private copy, so a swap may fail before it comes to the store.
    assert!(statuses[..6] == [503; 6] && statuses[6] >= 400, "{statuses:?}");
    assert_eq!(state(&server), before);
    assert!(!is_healthy(&server));

    limit_files(&server, None);
    until(|| is_healthy(&server));
    assert_eq!(submit(&server, "cpus:4"), "/v1/jobs/5");
    let after = state(&server);
    server.restart();
    assert_eq!(state(&server), after);
}

#[test]
fn a_launch_that_is_not_stored_is_never_reported() {
    let server = Server::start(CLUSTER);
    let mut framework = Framework::subscribe(&server, "eng");
    let offer = framework.offer();
    limit_files(&server, Some(1024));
    let accept = json!({"offer_ids": [offer["id"]], "operations": [launch([task(&offer, "failed", 3.0)])]});
    assert_eq!(framework.try_call("ACCEPT", accept).unwrap().0, 503);
    assert_eq!(framework.next("RESCIND")["offer_id"], offer["id"]);

    limit_files(&server, None);
    let offer = framework.offer();
    assert_eq!(cpus(&offer), 4.0);
    framework.launch(&offer, "stored", 3.0);
    assert_eq!(gist(&framework.update()), "stored TASK_RUNNING");
}

#[test]
fn a_commit_that_is_written_in_part_does_not_come_back() {
    let mut server = Server::start("agents = [{ resources = 'cpus:1' }]");
    limit_files(&server, Some(300_000));
    let job = json!({"role": "eng", "resources": "cpus:1", "command": "x".repeat(30_000)});
    let statuses = Vec::from_iter((0..30).map(|_| server.post("/v1/jobs", job.clone()).0));
    let stored = statuses.iter().filter(|&&status| status == 201).count();
    assert!(stored > 0 && statuses.contains(&503), "{statuses:?}");
    server.restart();
    assert_eq!(server.get("/v1/jobs").1["jobs"].as_array().unwrap().len(), stored);
}
