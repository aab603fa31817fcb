//! Puts the books' explanations on the pods, at a rate that leaves the API server to admission.

use std::sync::Arc;
use std::time::Duration;

use axum::http::Method;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use slog::Logger;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::api::{Fault, Request};
use super::lease::Fence;
use super::{Trouble, tell};
use crate::Desk;
use crate::books::Notice;

const INTERVAL: Duration = Duration::from_millis(200);
/// How many are sent in each interval. While admissions queue it is one.
const BATCH: usize = 5;
/// The books say each thing once, so an event is worth a few tries.
const TRIES: u32 = 5;
const MAX_MESSAGE_BYTES: usize = 1024;

/// Runs until it is dropped. `slots` are the writer's.
pub async fn publish(fence: Fence, desk: Desk, slots: Arc<Semaphore>, log: Logger) {
    let mut trouble = Trouble::new("cannot write an event".into(), &log);
    loop {
        sleep(INTERVAL).await;
        let most = if slots.available_permits() == 0 { 1 } else { BATCH };
        let notices = tell(&desk, move |controller| controller.explain(most)).await;
        for outcome in join_all(notices.into_iter().map(|notice| post(&fence, notice))).await {
            outcome.unwrap_or_else(|fault| trouble.report(&fault));
        }
    }
}

async fn post(fence: &Fence, notice: Notice) -> Result<(), Fault> {
    let (request, mut failed) = (event(&notice), 0);
    loop {
        match fence.write(&request).await {
            Ok(_) => return Ok(()),
            // An earlier try has landed, or the namespace has gone.
            Err(Fault::Refused { code: 404 | 409, .. }) => return Ok(()),
            Err(fault @ (Fault::Busy(_) | Fault::Unsure(_))) if failed + 1 < TRIES => {
                sleep(fault.pause(failed)).await
            }
            Err(fault) => return Err(fault),
        }
        failed += 1;
    }
}

fn event(Notice { pod, warning, reason, message }: &Notice) -> Request {
    let now = format!("{:.0}", Timestamp::now());
    let event = json!({
        // A pod's own name may leave no room for more.
        "metadata": { "name": format!("allot.{}", uuid::Uuid::new_v4().simple()) },
        "involvedObject": {
            "apiVersion": "v1", "kind": "Pod", "namespace": &*pod.namespace, "name": &*pod.name, "uid": &*pod.uid,
        },
        "type": if *warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)],
        "source": { "component": "allot" },
        "reportingComponent": "allot",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    Request::new(Method::POST, format!("/api/v1/namespaces/{}/events", pod.namespace), &event)
}
