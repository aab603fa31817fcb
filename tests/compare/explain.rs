//! `--explain`

use serde_json::{Value, json};

use super::{CONTENDING, TWO_CPUS, compare, each};

fn timeline(config: &str, jobs: &str, job: &str) -> Value {
    let report = compare(config, jobs, &format!("--sorter drf --json --explain {job}")).json();
    report["variants"][0]["explain"]["timeline"].clone()
}

fn reason(config: &str, jobs: &str, job: &str) -> String {
    timeline(config, &format!("id,role,submit,duration,cpus\n{jobs}"), job)[0]["reason"]
        .as_str()
        .unwrap()
        .into()
}

const FOUR_CPUS: &str = "agents = [{ resources = 'cpus:4' }]\n";

#[test]
fn a_wait_names_the_limit_the_guarantee_or_the_shortage() {
    let jobs = "1,eng/a,0,10,2\n2,eng/a,1,10,2\n";
    let limited = format!("{FOUR_CPUS}roles.eng.limits = 'cpus:3'");
    assert_eq!(reason(&limited, jobs, "2"), "needs 2 cpus, but eng's limit is 3, with 2 consumed");
    let guaranteed = format!("{FOUR_CPUS}roles.web.guarantees = 'cpus:1'");
    assert_eq!(
        reason(&guaranteed, jobs, "2"),
        "needs 2 cpus; the cluster has 2 free, but keeps guarantees: 1 for web"
    );
    assert_eq!(
        reason(FOUR_CPUS, "1,a,0,10,3\n2,a,1,10,2\n", "2"),
        "needs 2 cpus, but the cluster has 1 free"
    );
    assert_eq!(reason(FOUR_CPUS, "1,a,0,10,5\n", "1"), "needs 5 cpus, but the cluster has 4 in all");
}

#[test]
fn a_job_with_room_names_the_job_that_it_waits_behind() {
    let jobs = "1,a,0,100,3\nwide,a,1,10,4\n3,a,40,500,1\n";
    assert_eq!(
        reason(FOUR_CPUS, jobs, "3"),
        "would delay job wide of a (cpus:4), booked to start in 1m; its own estimate is 8m 20s"
    );
    let waiting = format!("{FOUR_CPUS}placement.blocked = 'wait'");
    assert_eq!(reason(&waiting, jobs, "3"), "has room, but is behind job wide of a (cpus:4), which has none");
}

#[test]
fn a_wait_says_who_was_ahead_and_who_went_past() {
    let jobs = "id,role,submit,duration,cpus\n1,a,0,20,1\n2,a,0,10,1\n3,a,1,10,1\n4,b,1,30,1\n";
    let moments = timeline(TWO_CPUS, jobs, "3");
    assert_eq!(each(&moments, "event"), json!(["waits", "starts", "ends"]));
    assert_eq!(each(&moments, "after_s"), json!([0.0, 19.0, 29.0]));
    assert_eq!(each(&moments[0]["rivals"], "role"), json!(["b"]));
    assert_eq!(moments[0]["own"]["reason"], "holds 2 of 2 cpus, so at weight 1 its share is 1.0000");
    assert_eq!((&moments[0]["passed_by"], &moments[0]["for_s"]), (&json!({"b": 1}), &json!(19.0)));
}

#[test]
fn an_eviction_is_part_of_the_timeline() {
    let config = format!("{FOUR_CPUS}allocator.idle_guarantees = 'reclaim'\nroles.b.guarantees = 'cpus:4'");
    let moments = timeline(&config, "id,role,submit,duration,cpus\n1,a,0,100,4\n2,b,10,5,4\n", "1");
    assert_eq!(each(&moments, "event"), json!(["starts", "evicted", "waits", "starts", "ends"]));
    assert_eq!(moments[1]["by"], "2");
}

#[test]
fn each_arm_has_its_own_timeline_and_an_unknown_job_is_refused() {
    let text = compare(TWO_CPUS, CONTENDING, "--sorter fifo --sorter drf --explain b1").output();
    assert!(
        text.contains("Under fifo, job b1 of b (1 task of cpus:1, submitted at 0 s) waited 20.0 s"),
        "{text}"
    );
    assert!(
        text.contains("Under drf, job b1 of b (1 task of cpus:1, submitted at 0 s) did not wait."),
        "{text}"
    );
    compare(TWO_CPUS, CONTENDING, "--explain b9").refused(&["no job \"b9\""]);
}
