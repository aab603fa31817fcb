//! `/roles`, `/metrics/snapshot` and `/metrics`.

use serde_json::{Value, json};

use super::{Client, Server, until_some};

/// Submits a job, and gives its id.
#[track_caller]
pub fn submit(client: &Client, role: &str, resources: &str) -> u64 {
    let (status, job) = client.post("/v1/jobs", json!({"role": role, "resources": resources}));
    assert_eq!(status, 201, "{job}");
    job["id"].as_u64().unwrap()
}

/// The engine's metric `name`, once it passes `test`.
#[track_caller]
pub fn await_metric(client: &Client, name: &str, test: impl Fn(f64) -> bool) -> f64 {
    let name = format!("allocator/mesos/{name}");
    until_some(|| client.get("/metrics/snapshot").1[&name].as_f64().filter(|&value| test(value)))
}

/// `eng/web` runs a job of 2 cpus, and has one of 7 cpus waiting.
fn busy() -> Server {
    let server = Server::start(
        "agents = [{ resources = 'cpus:8;mem:1024;ports:[1-10];ports(eng/web):[20-21]' }]
         roles.eng = { weight = 2.5, guarantees = 'cpus:4', limits = 'mem:512' }
         roles.'a\"b\\c{d}é'.weight = 3",
    );
    submit(&server, "eng/web", "cpus:2");
    submit(&server, "eng/web", "cpus:7");
    await_metric(&server, "quota/roles/eng/resources/cpus/allocated", |cpus| cpus == 2.0);
    server
}

#[test]
fn roles_sum_their_subtrees_and_count_ports() {
    let roles = busy().get("/roles").1["roles"].take();
    let expected = json!({
        "name": "eng", "weight": 2.5,
        "quota": {"role": "eng", "guarantee": {"cpus": 4}, "limit": {"mem": 512}, "consumed": {"cpus": 2, "ports": 2}},
        "resources": {"cpus": 2}, "allocated": {"cpus": 2}, "offered": {}, "reserved": {"ports": 2},
        "allocation": {}, "total_allocation": {"cpus": 2},
        "frameworks": [], "total_frameworks": roles[2]["frameworks"],
    });
    assert_eq!(roles[1], expected);
    assert_eq!([&roles[2]["parent"], &roles[2]["allocation"]], [&json!("eng"), &json!({"cpus": 2})]);
    assert_eq!(roles[2]["frameworks"].as_array().unwrap().len(), 1);
}

#[test]
fn the_snapshot_has_the_names_that_mesos_uses() {
    let snapshot = busy().get("/metrics/snapshot?timeout=100ms").1;
    for (name, value) in [
        ("master/elected", 1.0),
        ("allocator/mesos/resources/cpus/total", 8.0),
        ("allocator/mesos/roles/eng/shares/dominant", 0.1),
        ("allocator/mesos/roles/eng/web/shares/cpus", 0.25),
        ("allocator/mesos/roles/a\"b\\c{d}é/shares/mem", 0.0),
        ("allocator/mesos/quota/roles/eng/resources/cpus/waiting", 7.0),
        ("allocator/mesos/quota/roles/eng/offer_takers", 0.0),
    ] {
        assert_eq!(snapshot[name], value, "{name}");
    }
}

#[test]
fn prometheus_gets_roles_and_resources_as_escaped_labels() {
    let Value::String(text) = busy().get("/metrics").1 else { panic!("not text") };
    for line in [
        r#"allot_role_share{role="eng/web",resource="cpus"} 0.25"#,
        r#"allot_role_dominant_share{role="a\"b\\c{d}é"} 0.0"#,
        r#"allot_quota_waiting{role="eng",resource="cpus"} 7.0"#,
        r#"allot_cluster_allocated{resource="cpus"} 2.0"#,
        "allot_jobs_waiting 1.0",
        "# TYPE allot_cycles_total counter",
    ] {
        assert!(text.lines().any(|it| it == line), "no {line} in {text}");
    }
}
