//! The scheduler API over time: resends, timeouts, failover, and frameworks that go away.

use serde_json::{Value, json};

use super::framework::{Framework, SCHEDULER, info, launch, scalar, task};
use super::scheduler::{cluster, cpus, gist, hears_no, offer_of, start, with};
use super::{Client, Server, until};
use crate::sandbox::Sandbox;

fn come_back(client: &Client, id: &str) -> Framework {
    Framework::with_info(client, with(info(&["eng"]), "id", json!({ "value": id })))
}

#[test]
fn an_update_is_sent_again_and_holds_back_the_next_until_it_is_acknowledged() {
    let (_server, mut framework) = start("update_retry = \"100ms\"");
    let offer = framework.offer();
    framework.launch(&offer, "t", 1.0);
    let running = framework.next("UPDATE")["status"].take();
    framework.call("KILL", json!({"task_id": {"value": "t"}}));
    framework.call("ACKNOWLEDGE", with(running.clone(), "uuid", json!("AAAAAAAAAAAAAAAAAAAAAA==")));
    assert!(!hears_no(&mut framework, "UPDATE"));
    assert!(
        framework
            .passed
            .iter()
            .all(|event| event["type"] != "UPDATE" || event["update"]["status"] == running)
    );
    until(|| gist(&framework.update()) == "t TASK_KILLED");
    // Copies may have been on their way.
    hears_no(&mut framework, "UPDATE");
    framework.passed.clear();
    assert!(hears_no(&mut framework, "UPDATE"));
}

#[test]
fn reconciliation_tells_of_the_named_tasks_or_of_all() {
    let (_server, mut framework) = start("");
    let offer = framework.offer();
    framework.launch(&offer, "t", 1.0);
    framework.update();
    framework.call("RECONCILE", json!({}));
    framework.call("RECONCILE", json!({"tasks": [{"task_id": {"value": "x"}}, {"task_id": {"value": "t"}}]}));
    framework.call("KILL", json!({"task_id": {"value": "y"}}));
    for told in ["t TASK_RUNNING", "x TASK_LOST", "t TASK_RUNNING", "y TASK_LOST"] {
        let status = framework.update();
        assert_eq!((gist(&status), status.get("uuid")), (format!("{told} REASON_RECONCILIATION"), None));
    }
}

#[test]
fn an_offer_that_times_out_is_rescinded_and_goes_to_another() {
    let (server, mut slow) = start("offer_timeout = \"300ms\"");
    let offer = slow.offer();
    let mut other = Framework::subscribe(&server, "ads");
    assert_eq!(slow.next("RESCIND")["offer_id"], offer["id"]);
    assert_eq!(cpus(&other.offer()), 8.0);
    slow.launch(&offer, "t", 1.0);
    assert_eq!(gist(&slow.update()), "t TASK_LOST REASON_INVALID_OFFERS");
}

#[test]
fn a_silent_framework_is_offered_nothing_new_until_it_answers() {
    let (server, mut silent) = start("offer_timeout = \"200ms\"");
    silent.offer();
    silent.next("RESCIND");
    assert_eq!(server.put("/v1/agents/n2", json!({"resources": "cpus:2"})).0, 200);
    assert!(hears_no(&mut silent, "OFFERS"));
    silent.call("DECLINE", json!({}));
    offer_of(&mut silent, 2.0);
}

#[test]
fn a_framework_that_stops_reading_is_disconnected() {
    let (server, mut deaf) = start("offer_timeout = \"1h\"");
    deaf.offer();
    let mut other = Framework::subscribe(&server, "ads");
    let many = json!({"tasks": vec![json!({"task_id": {"value": "x"}}); 20_000]});
    until(|| deaf.try_call("RECONCILE", many.clone()).unwrap().0 == 403);
    assert_eq!(cpus(&other.offer()), 8.0);
}

#[test]
fn a_framework_that_disconnects_loses_its_offers_and_finds_its_tasks_and_updates_again() {
    let (server, mut first) = start("update_retry = \"1h\"");
    let offer = first.offer();
    first.launch(&offer, "t", 1.0);
    let (status, id) = (first.next("UPDATE")["status"].take(), first.id.clone());
    first.offer();
    let mut other = Framework::subscribe(&server, "ads");
    drop(first);
    assert_eq!(cpus(&other.offer()), 7.0);
    assert_eq!(come_back(&server, &id).update(), status);
}

#[test]
fn unacknowledged_updates_outlive_a_crash_in_their_order() {
    let (mut server, mut first) = start("update_retry = \"1h\"");
    let offer = first.offer();
    first.launch(&offer, "t", 1.0);
    let running = first.next("UPDATE")["status"].take();
    first.call("KILL", json!({"task_id": {"value": "t"}}));
    server.restart();
    let mut again = come_back(&server, &first.id);
    assert_eq!(again.update(), running);
    assert_eq!(gist(&again.update()), "t TASK_KILLED");
    assert_eq!(cpus(&again.offer()), 8.0);
}

#[test]
fn a_second_subscription_takes_over() {
    let (server, mut old) = start("");
    old.offer();
    let mut new = come_back(&server, &old.id);
    assert_eq!(old.next("ERROR")["message"], "Framework failed over");
    assert_eq!(old.event(), None);
    assert_eq!(old.try_call("TEARDOWN", Value::Null).unwrap().0, 400);
    drop(old);
    assert_eq!(cpus(&new.offer()), 8.0);
    assert!(hears_no(&mut new, "RESCIND"));
}

#[test]
fn teardown_and_the_failover_timeout_end_a_framework_and_its_tasks_for_good() {
    for (timeout, teardown) in [(3600.0, true), (0.2, false)] {
        let server = Server::start(&cluster(""));
        let mut framework =
            Framework::with_info(&server, with(info(&["eng"]), "failover_timeout", json!(timeout)));
        let (offer, id) = (framework.offer(), json!({"value": framework.id}));
        framework.launch(&offer, "t", 5.0);
        if teardown {
            framework.call("TEARDOWN", Value::Null);
            until(|| framework.event().is_none());
        }
        drop(framework);
        offer_of(&mut Framework::subscribe(&server, "ads"), 8.0);
        let mut late = Framework::open(&server, json!({"framework_info": with(info(&["eng"]), "id", id)}));
        assert_eq!(late.next("ERROR")["message"], "Framework has been removed");
    }
}

#[test]
fn a_runner_is_given_the_command_and_its_loss_is_reported() {
    let server = Server::start("");
    assert_eq!(server.put("/v1/agents/n", json!({"resources": "cpus:2"})).0, 200);
    let mut framework = Framework::subscribe(&server, "eng");
    let offer = framework.offer();
    let shell = json!({"value": "echo $A", "environment": {"variables": [{"name": "A", "value": "1"}]}});
    let direct = json!({"shell": false, "value": "/bin/echo", "arguments": ["echo", "a b"]});
    let tasks =
        [("a", shell), ("b", direct)].map(|(id, command)| with(task(&offer, id, 1.0), "command", command));
    framework.accept(&offer, json!([launch(tasks)]));
    let orders = server.post("/v1/agents/n/heartbeat", json!({})).1["tasks"].take();
    assert_eq!(orders[0]["command"], json!(["/bin/sh", "-c", "echo $A"]));
    assert_eq!((&orders[0]["env"]["A"], &orders[1]["command"]), (&json!("1"), &json!(["/bin/echo", "a b"])));
    server.delete("/v1/agents/n");
    assert_eq!(gist(&framework.update()), "a TASK_LOST REASON_AGENT_REMOVED");
    assert_eq!(framework.next("FAILURE")["agent_id"]["value"], "n");
}

#[test]
fn a_principal_keeps_to_its_own_roles_frameworks_and_reservations() {
    let sandbox = Sandbox::new();
    let principal = |name| format!("[{name}]\nsecret = \"{name}-0123456789abcdef\"\nroles = [\"eng/db\"]\n");
    sandbox.write("principals.toml", principal("ann") + &principal("bob"));
    let server = Server::start_in(sandbox, &cluster("principals = \"principals.toml\""));
    let [ann, bob] = ["ann", "bob"].map(|name| server.bearer(&format!("{name}-0123456789abcdef")));
    let mut framework = Framework::subscribe(&ann, "eng/db");
    let subscribe = |info| json!({"type": "SUBSCRIBE", "subscribe": {"framework_info": info}});
    assert_eq!(ann.post(SCHEDULER, subscribe(info(&["eng/db", "eng"]))).0, 403);
    assert_eq!(
        bob.post(SCHEDULER, subscribe(with(info(&["eng/db"]), "id", json!({"value": framework.id})))).0,
        403
    );
    let above = with(scalar("cpus", 1.0), "reservations", json!([{"type": "DYNAMIC", "role": "eng"}]));
    let unreserve = json!({"type": "UNRESERVE", "unreserve": {"resources": [above]}});
    let accept = json!({"offer_ids": [framework.offer()["id"]], "operations": [unreserve]});
    assert_eq!(framework.try_call("ACCEPT", accept).unwrap().0, 403);
}
