//! Carries out the books' actions: removes gates, and evicts.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::Method;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use slog::Logger;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, watch};
use tokio::time::{Instant, sleep};

use super::api::{Fault, Request};
use super::lease::Fence;
use super::objects::{Page, PodObject};
use super::{READ_TIMEOUT, Trouble};
use crate::books::{Action, Outcome};
use crate::facts::{ADMITTED, GATE, PodRef};

/// How many writes are under way at once.
const IN_FLIGHT: usize = 32;
/// And how many more that have failed before.
const RETRIES_IN_FLIGHT: usize = 8;
/// How often a write is tried if it is safe to give up on.
const TRIES: u32 = 4;
/// How long the server may go on with a write whose connection has broken.
const AFTERMATH: Duration = Duration::from_secs(2);

pub struct Writer {
    fence: Fence,
    /// Whether the books are in step with the cluster.
    current: watch::Receiver<bool>,
    pub slots: Arc<Semaphore>,
    retries: Semaphore,
    trouble: Mutex<Trouble>,
    log: Logger,
}

/// An action's share of [`IN_FLIGHT`]. It is given up at the first failure, so that one bad pod holds up no other.
struct Slots<'a>(Mutex<Option<SemaphorePermit<'a>>>);

impl Writer {
    pub fn new(fence: Fence, current: watch::Receiver<bool>, log: &Logger) -> Self {
        Self {
            fence,
            current,
            slots: Arc::new(Semaphore::new(IN_FLIGHT)),
            retries: Semaphore::new(RETRIES_IN_FLIGHT),
            trouble: Trouble::new("a write has failed, and is tried again".into(), log).into(),
            log: log.clone(),
        }
    }

    /// Starts the actions in their order, and gives `hear` what is refused.
    pub async fn run<F: Future<Output = ()>>(
        &self,
        mut actions: mpsc::UnboundedReceiver<Action>,
        hear: impl Fn(Vec<Outcome>) -> F,
    ) {
        let hear = &hear;
        let in_turn = stream::poll_fn(|context| actions.poll_recv(context)).then(|action| async {
            let (Action::Admit { pods, .. } | Action::Evict { pods, .. }) = &action;
            let slots = self.slots.acquire_many(pods.len().min(IN_FLIGHT) as u32).await.ok();
            (action, Slots(slots.into()))
        });
        let carry_out = |(action, slots)| async move {
            let refusals = match action {
                Action::Admit { pods, role } => self.admit(pods, &role, &slots).await,
                Action::Evict { pods, reason } => self.evict(pods, &reason, &slots).await,
            };
            if !refusals.is_empty() {
                hear(refusals).await;
            }
        };
        in_turn.for_each_concurrent(None, carry_out).await;
    }

    async fn admit(&self, pods: Vec<PodRef>, role: &str, slots: &Slots<'_>) -> Vec<Outcome> {
        let now = Timestamp::now();
        // A gate cannot be put back, so a group goes only if all of it would.
        if pods.len() > 1 {
            let rehearse = |pod| async move { self.try_out(&ungate(&pod, now).rehearsal(), slots).await };
            if let Some((pod, fault)) = failures(&pods, rehearse).await.pop() {
                let reason = format!("the gate of {} cannot be removed: {fault}", pod.name);
                slog::warn!(self.log, "a group in {} is not admitted, as {reason}", pod.namespace);
                return pods
                    .into_iter()
                    .map(|pod| Outcome::NotAdmitted { pod, reason: reason.clone() })
                    .collect();
            }
        }
        let refused = failures(&pods, |pod| async move {
            self.remove_gate(&pod, now, slots).await?;
            slog::debug!(self.log, "admitted {}/{}", pod.namespace, pod.name; "role" => role);
            Ok(())
        });
        let outcome = |(pod, fault): (PodRef, Fault)| {
            slog::warn!(self.log, "cannot admit {}/{}: {fault}", pod.namespace, pod.name);
            Outcome::NotAdmitted { pod, reason: fault.to_string() }
        };
        refused.await.into_iter().map(outcome).collect()
    }

    /// Fails only if the pod is sure to have its gate still. Until that is known, it stays counted.
    async fn remove_gate(&self, pod: &PodRef, now: Timestamp, slots: &Slots<'_>) -> Result<(), Fault> {
        let (request, mut in_doubt, mut failed) = (ungate(pod, now), false, 0);
        loop {
            match self.attempt(&request, failed, slots).await {
                Ok(()) => return Ok(()),
                // The watch will say so.
                Err(fault) if fault.is(404) => return Ok(()),
                Err(fault) if fault.is(409) && failed < TRIES => {}
                Err(refusal @ Fault::Refused { .. }) if !in_doubt => return Err(refusal),
                Err(refusal @ Fault::Refused { .. }) => {
                    sleep(AFTERMATH).await;
                    if let Ok(gated) = self.is_gated(pod).await {
                        return if gated { Err(refusal) } else { Ok(()) };
                    }
                }
                Err(_) => in_doubt = true,
            }
            failed += 1;
        }
    }

    /// Asks with a list, which needs no further right.
    async fn is_gated(&self, pod: &PodRef) -> Result<bool, Fault> {
        let path =
            format!("/api/v1/namespaces/{}/pods?fieldSelector=metadata.name%3D{}", pod.namespace, pod.name);
        let page: Page<PodObject> =
            self.fence.api.read(&Request::get(path), Instant::now() + READ_TIMEOUT).await?;
        Ok(page.items.into_iter().flatten().map(PodObject::read).any(|found| found.id == *pod && found.gated))
    }

    /// Giving up is safe here, as a victim stays counted until it is gone.
    async fn evict(&self, pods: Vec<PodRef>, reason: &str, slots: &Slots<'_>) -> Vec<Outcome> {
        let send = |request| async move {
            self.try_out(&request, slots)
                .await
                .or_else(|fault| if fault.is(404) { Ok(()) } else { Err(fault) })
        };
        let (spared, fault) = match failures(&pods, |pod| send(eviction(&pod).rehearsal())).await.pop() {
            Some((_, fault)) => (pods, Some(fault)),
            None => {
                let (spared, mut faults): (Vec<_>, Vec<_>) =
                    failures(&pods, |pod| send(eviction(&pod))).await.into_iter().unzip();
                for pod in pods.iter().filter(|pod| !spared.contains(pod)) {
                    slog::info!(self.log, "evicted {}/{}: {reason}", pod.namespace, pod.name);
                }
                (spared, faults.pop())
            }
        };
        let Some((fault, pod)) = fault.zip(spared.first()) else { return Vec::new() };
        slog::info!(self.log, "cannot evict {}/{}: {fault}", pod.namespace, pod.name);
        vec![Outcome::NotEvicted { pods: spared, reason: fault.to_string() }]
    }

    /// Tries a few times.
    async fn try_out(&self, request: &Request, slots: &Slots<'_>) -> Result<(), Fault> {
        let mut failed = 0;
        loop {
            match self.attempt(request, failed, slots).await {
                Err(Fault::Unsure(_) | Fault::Refused { code: 409, .. }) if failed + 1 < TRIES => failed += 1,
                outcome => return outcome,
            }
        }
    }

    /// One try, after `failed` others. A busy server is waited for with the slot held, which slows all writes.
    async fn attempt(&self, request: &Request, failed: u32, slots: &Slots<'_>) -> Result<(), Fault> {
        let mut _turn = None;
        if failed > 0 {
            slots.0.lock().unwrap_or_else(PoisonError::into_inner).take();
            sleep(Fault::late().pause(failed - 1)).await;
            _turn = self.retries.acquire().await.ok();
        }
        loop {
            drop(self.current.clone().wait_for(|current| *current).await);
            let outcome = self.fence.write(request).await.map(drop);
            if let Err(fault @ (Fault::Busy(_) | Fault::Unsure(_))) = &outcome {
                self.trouble.lock().unwrap_or_else(PoisonError::into_inner).report(fault);
            }
            match outcome {
                Err(Fault::Busy(pause)) => sleep(pause).await,
                outcome => return outcome,
            }
        }
    }
}

/// Writes to each pod, several at a time.
async fn failures<F: Future<Output = Result<(), Fault>>>(
    pods: &[PodRef],
    write: impl Fn(PodRef) -> F,
) -> Vec<(PodRef, Fault)> {
    let each = stream::iter(pods.to_vec()).map(|pod: PodRef| {
        let written = write(pod.clone());
        async move { written.await.err().map(|fault| (pod, fault)) }
    });
    each.buffer_unordered(IN_FLIGHT).filter_map(std::future::ready).collect().await
}

fn path(pod: &PodRef) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod.namespace, pod.name)
}

/// Changes nothing the second time. A uid cannot change, so a later pod of the same name refuses it.
fn ungate(pod: &PodRef, now: Timestamp) -> Request {
    let patch = json!({
        "metadata": { "uid": &*pod.uid, "annotations": { ADMITTED: format!("{now:.3}") } },
        "spec": { "schedulingGates": [{ "$patch": "delete", "name": GATE }] },
    });
    Request::new(Method::PATCH, path(pod), &patch)
}

fn eviction(pod: &PodRef) -> Request {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": { "namespace": &*pod.namespace, "name": &*pod.name },
        "deleteOptions": { "preconditions": { "uid": &*pod.uid } },
    });
    Request::new(Method::POST, format!("{}/eviction", path(pod)), &eviction)
}
