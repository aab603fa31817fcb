//! Elects one leader, and keeps its writes inside its term.
//!
//! No two clocks are compared. A standby counts the Lease's duration from when it saw the Lease change, and the leader
//! counts a little less from before it asked for that change.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde::Deserialize;
use serde_json::{Value, json};
use slog::Logger;
use tokio::sync::{RwLock, RwLockWriteGuard, watch};
use tokio::time::{Instant, sleep_until};

use super::Trouble;
use super::api::{Api, Fault, Request};

pub const NAME: &str = "allot";

/// Reads `--lease-duration`.
pub fn lease_duration(text: &str) -> Result<Duration, String> {
    (humantime::parse_duration(text).ok())
        .filter(|it| it.subsec_nanos() == 0 && (1..=3600).contains(&it.as_secs()))
        .ok_or_else(|| "expected whole seconds from 1s to 1h, such as 15s".into())
}

pub fn collection(namespace: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
}

/// One replica's part in the election.
pub struct Candidate {
    api: Api,
    collection: String,
    identity: String,
    duration: Duration,
    rival: Option<Rival>,
}

/// Another holder's claim, as it was last seen.
struct Rival {
    name: String,
    renewed: Option<MicroTime>,
    expires: Instant,
}

/// Who holds the Lease.
#[derive(Debug)]
pub enum Holder {
    Us { until: Instant },
    Other(String),
}

impl Candidate {
    pub fn new(api: Api, namespace: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        let identity = format!("{host}_{}", uuid::Uuid::new_v4());
        Self { api, collection: collection(namespace), identity, duration, rival: None }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// The time between renewals, and between a standby's looks.
    pub fn interval(&self) -> Duration {
        self.duration.min(Duration::from_secs(15)) / 7
    }

    /// Takes the Lease if it is free, has run out or is ours already.
    pub async fn stand(&mut self) -> Result<Holder, Fault> {
        let (lease, spec) = self.fetch(Instant::now() + self.duration).await?;
        let now = Instant::now();
        match spec.holder_identity.clone().filter(|name| !name.is_empty() && *name != self.identity) {
            Some(name)
                if self.rival.as_ref().is_some_and(|it| it.name == name && it.renewed == spec.renew_time) => {
            }
            Some(name) => {
                let seconds = spec.lease_duration_seconds.and_then(|it| u64::try_from(it).ok());
                let expires = now + seconds.map_or(self.duration, Duration::from_secs);
                self.rival = Some(Rival { name, renewed: spec.renew_time.clone(), expires });
            }
            None if lease.is_some() => self.rival = None,
            // The holder of a deleted Lease may have renewed it since our last look, and is still at work.
            None => {
                if let Some(rival) = self.rival.as_mut().filter(|rival| rival.renewed.is_some()) {
                    (rival.renewed, rival.expires) = (None, rival.expires.max(now + self.duration));
                }
            }
        }
        match &self.rival {
            Some(rival) if now < rival.expires => Ok(Holder::Other(rival.name.clone())),
            _ => self.claim(lease, spec).await.map(|until| Holder::Us { until }),
        }
    }

    /// Renews the Lease and moves `term`'s end along. Returns, with the cause, once it is lost.
    pub async fn hold(&mut self, term: &watch::Sender<Instant>, log: &Logger) -> String {
        let mut trouble = Trouble::new("cannot renew the Lease".into(), log);
        let mut next = Instant::now() + self.interval();
        loop {
            let end = *term.borrow();
            let renewal = async {
                sleep_until(next).await;
                next = Instant::now() + self.interval();
                // Short enough to leave time for another try.
                let (lease, spec) = self.fetch(Instant::now() + self.duration / 2).await?;
                match spec.holder_identity.as_deref().unwrap_or_default() {
                    name if lease.is_some() && name != self.identity => Ok(Holder::Other(name.into())),
                    _ => self.claim(lease, spec).await.map(|until| Holder::Us { until }),
                }
            };
            match tokio::time::timeout_at(end, renewal).await {
                Ok(Ok(Holder::Other(name))) => return format!("its holder is now {name:?}"),
                Ok(Ok(Holder::Us { until })) if Instant::now() < end => {
                    term.send_replace(until);
                    trouble.clear();
                }
                Ok(Err(fault)) if Instant::now() < end => {
                    trouble.report(&fault);
                    next = next.max(Instant::now() + fault.pause(0));
                }
                _ => return "it was not renewed in time".into(),
            }
        }
    }

    /// Lets a standby take over at once. No write may be under way.
    pub async fn release(&self) -> Result<(), Fault> {
        let deadline = Instant::now() + self.duration;
        loop {
            let (lease, spec) = self.fetch(deadline).await?;
            if spec.holder_identity.as_ref() != Some(&self.identity) {
                return Ok(());
            }
            match self.store(lease, LeaseSpec { holder_identity: None, ..spec }, deadline).await {
                // Our last renewal has landed in between.
                Err(fault) if fault.is(409) => {}
                outcome => return outcome,
            }
        }
    }

    async fn fetch(&self, deadline: Instant) -> Result<(Option<Value>, LeaseSpec), Fault> {
        let lease = self.api.find(&self.collection, NAME, deadline).await?;
        let spec = lease.as_ref().and_then(|lease| lease.get("spec")).map(LeaseSpec::deserialize).transpose();
        let spec = spec.map_err(|error| Fault::Unsure(format!("cannot understand the Lease: {error}")))?;
        Ok((lease, spec.unwrap_or_default()))
    }

    /// Gives the end of the term.
    async fn claim(&mut self, lease: Option<Value>, mut spec: LeaseSpec) -> Result<Instant, Fault> {
        let (asked, now) = (Instant::now(), Some(MicroTime(Timestamp::now())));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        self.store(lease, spec, asked + self.duration / 2).await?;
        self.rival = None;
        // The rest is for clocks that run at different rates, and for a write's way to the server.
        Ok(asked + self.duration * 9 / 10)
    }

    /// Fails if anyone else has written since `lease` was read.
    async fn store(&self, lease: Option<Value>, spec: LeaseSpec, deadline: Instant) -> Result<(), Fault> {
        let mut lease = lease.unwrap_or_else(|| json!({ "metadata": { "name": NAME } }));
        lease["spec"] = json!(spec);
        self.api.send(&Request::store(&self.collection, NAME, &lease), deadline).await.map(drop)
    }
}

/// The only way to write, other than to the Lease. Each write ends before the term does.
#[derive(Clone)]
pub struct Fence {
    pub api: Api,
    end: watch::Receiver<Instant>,
    /// With less of the term left, a write waits for a renewal.
    least: Duration,
    /// Shared by the writes that are under way.
    writing: Arc<RwLock<()>>,
}

impl Fence {
    pub fn new(api: Api, end: watch::Receiver<Instant>, least: Duration) -> Self {
        Self { api, end, least, writing: Arc::default() }
    }

    /// Never returns once the term is over.
    pub async fn write(&self, request: &Request) -> Result<Bytes, Fault> {
        let mut end = self.end.clone();
        let Ok(end) = end.wait_for(|end| Instant::now() + self.least < *end).await.map(|end| *end) else {
            return std::future::pending().await;
        };
        let _writing = self.writing.read().await;
        self.api.send(request, end).await
    }

    /// Waits for the writes that are under way. No other starts while the guard lives.
    pub async fn close(&self) -> RwLockWriteGuard<'_, ()> {
        self.writing.write().await
    }
}
