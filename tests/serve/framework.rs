//! A small client of the scheduler API. Dropping it closes its stream.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Client, Reply};

pub const SCHEDULER: &str = "/api/v1/scheduler";

/// A subscribed framework.
pub struct Framework {
    pub id: String,
    /// Sends its stream's id.
    pub client: Client,
    stream: BufReader<ureq::BodyReader<'static>>,
    /// Events that were read on the way to one of another type.
    pub passed: VecDeque<Value>,
}

impl Framework {
    /// A modern framework in one role, with a failover timeout of an hour.
    pub fn subscribe(client: &Client, role: &str) -> Self {
        Self::with_info(client, info(&[role]))
    }

    /// With this `framework_info`.
    pub fn with_info(client: &Client, info: Value) -> Self {
        let mut framework = Self::open(client, json!({ "framework_info": info }));
        framework.id = framework.next("SUBSCRIBED")["framework_id"]["value"].as_str().unwrap().into();
        framework
    }

    /// Sends `SUBSCRIBE`, and reads nothing.
    pub fn open(client: &Client, subscribe: Value) -> Self {
        let call = json!({"type": "SUBSCRIBE", "subscribe": subscribe});
        let mut response = client.open("POST", SCHEDULER, call.to_string()).unwrap();
        assert_eq!(response.status(), 200, "{:?}", response.body_mut().read_to_string());
        let client =
            client.with_header("Mesos-Stream-Id", response.headers()["Mesos-Stream-Id"].to_str().unwrap());
        let stream = BufReader::new(response.into_body().into_reader());
        Self { id: String::new(), client, stream, passed: VecDeque::new() }
    }

    /// The next event on the wire, or `None` once the stream has ended.
    pub fn event(&mut self) -> Option<Value> {
        let mut length = String::new();
        self.stream.read_line(&mut length).ok()?;
        let mut text = vec![0; length.strip_suffix('\n')?.parse().unwrap()];
        self.stream.read_exact(&mut text).ok()?;
        assert!(text.is_ascii() && !text.contains(&b'\n'), "a record is one line of ASCII");
        Some(serde_json::from_slice(&text).unwrap())
    }

    /// The payload of the next event of this type. Others but heartbeats are kept for later.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        let began = Instant::now();
        let kept = self.passed.iter().position(|event| event["type"] == kind);
        let mut found = kept.and_then(|index| self.passed.remove(index));
        while found.is_none() {
            assert!(began.elapsed() < Duration::from_secs(30), "no {kind} came, only {:?}", self.passed);
            match self.event().expect("the stream ended") {
                event if event["type"] == kind => found = Some(event),
                event if event["type"] == "HEARTBEAT" => {}
                event => self.passed.push_back(event),
            }
        }
        found.unwrap()[kind.to_lowercase()].take()
    }

    /// The next offer.
    #[track_caller]
    pub fn offer(&mut self) -> Value {
        let mut offers = self.next("OFFERS")["offers"].as_array().unwrap().clone();
        if offers.len() > 1 {
            self.passed.push_front(json!({"type": "OFFERS", "offers": {"offers": offers.split_off(1)}}));
        }
        offers.remove(0)
    }

    /// The next status, acknowledged if it asks for that.
    #[track_caller]
    pub fn update(&mut self) -> Value {
        let status = self.next("UPDATE")["status"].take();
        if status["uuid"].is_string() {
            self.call("ACKNOWLEDGE", status.clone());
        }
        status
    }

    /// Any call. It fails if the service has gone.
    pub fn try_call(&self, kind: &str, payload: Value) -> Result<Reply, ureq::Error> {
        let call = json!({"type": kind, "framework_id": {"value": self.id}, kind.to_lowercase(): payload});
        self.client.send("POST", SCHEDULER, call.to_string())
    }

    /// A call that must get 202.
    #[track_caller]
    pub fn call(&self, kind: &str, payload: Value) {
        assert_eq!(self.try_call(kind, payload).unwrap(), (202, Value::Null));
    }

    /// Accepts an offer, and sets no filter.
    #[track_caller]
    pub fn accept(&self, offer: &Value, operations: Value) {
        let filters = json!({"refuse_seconds": 0});
        self.call(
            "ACCEPT",
            json!({"offer_ids": [offer["id"]], "operations": operations, "filters": filters}),
        );
    }

    /// Launches one task with so many CPUs.
    #[track_caller]
    pub fn launch(&self, offer: &Value, id: &str, cpus: f64) {
        self.accept(offer, json!([launch([task(offer, id, cpus)])]));
    }
}

/// The `framework_info` of a modern framework.
pub fn info(roles: &[&str]) -> Value {
    let capabilities = json!([{"type": "MULTI_ROLE"}, {"type": "RESERVATION_REFINEMENT"}]);
    json!({"user": "svc", "name": "test", "roles": roles, "failover_timeout": 3600, "capabilities": capabilities})
}

/// A `TaskInfo` for an offer's agent.
pub fn task(offer: &Value, id: &str, cpus: f64) -> Value {
    let (agent, resources) = (&offer["agent_id"], [scalar("cpus", cpus)]);
    json!({"name": id, "task_id": {"value": id}, "agent_id": agent, "resources": resources})
}

/// A `LAUNCH` operation.
pub fn launch(tasks: impl IntoIterator<Item = Value>) -> Value {
    json!({"type": "LAUNCH", "launch": {"task_infos": Value::from_iter(tasks)}})
}

/// An unreserved resource.
pub fn scalar(name: &str, value: f64) -> Value {
    json!({"name": name, "type": "SCALAR", "scalar": {"value": value}})
}
