//! All talk with the API server. A replica stands by, leads for a term, and stands by again.

mod api;
mod dry_run;
mod events;
mod lease;
mod objects;
mod state;
#[cfg(test)]
mod tests;
mod watch;
mod writes;

use std::fmt::Display;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use allot_console::{Failure, Result, Stopping};
pub use api::locate;
use api::{Api, Fault, Request};
pub use lease::lease_duration;
use lease::{Candidate, Fence, Holder};
pub use objects::KINDS;
use objects::{NamespaceObject, NodeObject, PodObject};
use slog::Logger;
pub use state::State;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use writes::Writer;

use crate::controller::{Controller, Orders};
use crate::{Desk, Options};

const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// One process's dealings with the cluster.
#[derive(Clone)]
struct Replica {
    api: Api,
    namespace: String,
    desk: Desk,
    log: Logger,
}

/// Runs until `stopping`. Fails only at the start, or on a fault of our own.
pub async fn run(
    config: kube::Config,
    options: Options,
    desk: Desk,
    mut stopping: Stopping,
    log: Logger,
) -> Result<()> {
    let url = config.cluster_url.to_string();
    let namespace = options.namespace.unwrap_or_else(|| config.default_namespace.clone());
    let client = kube::Client::try_from(config)
        .map_err(|error| Failure::invalid(format!("cannot use the credentials for {url}: {error}")))?;
    let replica = Replica { api: Api { client }, namespace, desk, log };
    let Some(checked) = unless(&mut stopping, replica.check_access(options.dry_run)).await else {
        return Ok(());
    };
    checked.map_err(|fault| hopeless(&url, &fault))?;
    slog::info!(replica.log, "connected to {url}"; "namespace" => &replica.namespace);
    if options.dry_run {
        return unless(&mut stopping, replica.rehearse()).await.unwrap_or(Ok(()));
    }
    let mut candidate = Candidate::new(replica.api.clone(), &replica.namespace, options.lease_duration);
    // Later on, a refusal may only mean that the API server is starting.
    let mut standing = match candidate.stand().await {
        Err(fault) if fault.is(403) || fault.is(404) => return Err(hopeless(&url, &fault)),
        standing => standing,
    };
    while let Some(until) = unless(&mut stopping, replica.stand_by(&mut candidate, standing)).await {
        let Some(cause) = replica.lead(&mut candidate, until, &mut stopping).await? else { break };
        slog::warn!(replica.log, "lost the Lease, so admission stops: {cause}");
        let Some(next) = unless(&mut stopping, candidate.stand()).await else { break };
        standing = next;
    }
    Ok(())
}

impl Replica {
    /// Tries each read that will be needed.
    async fn check_access(&self, dry_run: bool) -> Result<(), Fault> {
        let lists = KINDS.map(|kind| format!("/api/v1/{kind}?limit=1"));
        let state = format!("{}/{}", state::collection(&self.namespace), state::NAME);
        // A dry run can do without the state.
        for path in lists.into_iter().chain((!dry_run).then_some(state)) {
            match self.api.send(&Request::get(&path), Instant::now() + READ_TIMEOUT).await {
                Ok(_) | Err(Fault::Busy(_)) => {}
                Err(fault) if fault.is(404) && path.ends_with(state::NAME) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    /// Waits for the Lease, and gives the end of the term.
    async fn stand_by(&self, candidate: &mut Candidate, mut standing: Result<Holder, Fault>) -> Instant {
        let mut trouble = Trouble::new("cannot take part in the election".into(), &self.log);
        loop {
            let mut pause = candidate.interval();
            match standing {
                Ok(Holder::Us { until }) => return until,
                Ok(Holder::Other(leader)) => {
                    trouble.clear();
                    tell(&self.desk, |controller| controller.follow(Some(leader))).await;
                }
                // Another standby was faster.
                Err(fault) if fault.is(409) => {}
                Err(fault) => {
                    trouble.report(&fault);
                    pause = pause.max(fault.pause(0));
                    tell(&self.desk, |controller| controller.follow(None)).await;
                }
            }
            sleep(pause).await;
            standing = candidate.stand().await;
        }
    }

    /// One term. Gives the cause if the Lease is lost, and none if it is time to stop.
    async fn lead(
        &self,
        candidate: &mut Candidate,
        until: Instant,
        stopping: &mut Stopping,
    ) -> Result<Option<String>> {
        slog::info!(self.log, "leading as {}", candidate.identity());
        let (term, end) = tokio::sync::watch::channel(until);
        let fence = Fence::new(self.api.clone(), end, candidate.interval());
        let mut tasks = JoinSet::new();
        let work = async {
            let Orders { actions, current, unsaved } =
                self.open_books(state::load(&self.api, &self.namespace, &self.log).await, &mut tasks).await?;
            let (writer, desk) = (Writer::new(fence.clone(), current, &self.log), self.desk.clone());
            tasks.spawn(events::publish(fence.clone(), desk.clone(), writer.slots.clone(), self.log.clone()));
            tasks.spawn(self.clone().keep_state(fence.clone(), unsaved));
            tasks.spawn(async move {
                writer.run(actions, |refused| tell(&desk, |controller| controller.hear(refused))).await
            });
            tasks.join_next().await;
            Err(crashed())
        };
        let lost = tokio::select! {
            cause = candidate.hold(&term, &self.log) => Some(cause),
            () = stopping => None,
            failed = work => return failed,
        };
        if lost.is_some() {
            tasks.shutdown().await;
            self.desk.call(Controller::stand_down).await?;
            return Ok(lost);
        }
        // A successor's list must show all that we have written.
        let closed = fence.close().await;
        tasks.shutdown().await;
        drop(closed);
        if let Err(fault) = self.save_state(&fence).await {
            slog::warn!(self.log, "cannot save the state: {fault}");
        }
        match candidate.release().await {
            Ok(()) => slog::info!(self.log, "released the Lease"),
            Err(fault) => slog::warn!(self.log, "cannot release the Lease, so it will run out: {fault}"),
        }
        Ok(None)
    }

    /// `--dry-run`. It has no [`Fence`], and so no way to write.
    async fn rehearse(&self) -> Result<()> {
        let (collection, deadline) = (state::collection(&self.namespace), Instant::now() + READ_TIMEOUT);
        let map = self.api.find(&collection, state::NAME, deadline).await.map_err(|fault| fault.to_string());
        let state = map.and_then(|map| State::decode(map.as_ref())).unwrap_or_else(|cause| {
            slog::warn!(self.log, "going on without the ConfigMap {}: {cause}", state::NAME);
            State::default()
        });
        let mut tasks = JoinSet::new();
        let orders = self.open_books(state, &mut tasks).await?;
        tokio::select! {
            _ = tasks.join_next() => Err(crashed()),
            printed = dry_run::report(&self.desk, orders.actions) => match printed {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                    Err(Failure::unavailable(format!("cannot print: {error}")))
                }
                _ => Ok(()),
            },
        }
    }

    /// Starts empty books, and the tasks that fill them.
    async fn open_books(&self, state: State, tasks: &mut JoinSet<()>) -> Result<Orders> {
        let Self { api, desk, log, .. } = self;
        let orders = desk.call(|controller| controller.take_office(state)).await?;
        tasks.spawn(watch::follow::<NamespaceObject>(api.clone(), desk.clone(), log.clone()));
        tasks.spawn(watch::follow::<NodeObject>(api.clone(), desk.clone(), log.clone()));
        tasks.spawn(watch::follow::<PodObject>(api.clone(), desk.clone(), log.clone()));
        Ok(orders)
    }

    /// Saves at intervals, and at once after a swap.
    async fn keep_state(self, fence: Fence, unsaved: Arc<Notify>) {
        let interval = tell(&self.desk, |controller| controller.memory_interval()).await;
        let (mut trouble, mut pause) = (Trouble::new("cannot save the state".into(), &self.log), interval);
        loop {
            let _ = timeout(pause, unsaved.notified()).await;
            let saved = self.save_state(&fence).await.inspect_err(|fault| trouble.report(fault));
            pause = saved.map_or_else(|fault| fault.pause(u32::MAX), |()| interval);
        }
    }

    async fn save_state(&self, fence: &Fence) -> Result<(), Fault> {
        match tell(&self.desk, Controller::state).await {
            Some(state) => state::save(fence, &self.namespace, &state, &self.log).await,
            None => Ok(()),
        }
    }
}

fn hopeless(url: &str, fault: &Fault) -> Failure {
    Failure::unavailable(match fault {
        Fault::Refused { code: 403, .. } => format!("{fault}; deploy/rbac.yaml grants what allot needs"),
        _ => format!("cannot use the API server at {url}: {fault}"),
    })
}

fn crashed() -> Failure {
    Failure::unavailable("stopped after an internal error")
}

async fn unless<T>(stopping: &mut Stopping, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        done = work => Some(done),
        () = stopping => None,
    }
}

/// A call that cannot be refused. Once the desk has closed the process is ending, so it never returns.
async fn tell<T: Send + 'static>(desk: &Desk, call: impl FnOnce(&mut Controller) -> T + Send + 'static) -> T {
    match desk.call(|controller| Ok(call(controller))).await {
        Ok(answer) => answer,
        Err(_) => std::future::pending().await,
    }
}

/// Logs a failure that may repeat many times a second, at most once in a while.
struct Trouble {
    what: String,
    quiet_until: Option<Instant>,
    log: Logger,
}

impl Trouble {
    const QUIET: Duration = Duration::from_secs(30);

    fn new(what: String, log: &Logger) -> Self {
        Self { what, quiet_until: None, log: log.clone() }
    }

    fn report(&mut self, cause: &impl Display) {
        if self.quiet_until.is_none_or(|until| until <= Instant::now()) {
            slog::warn!(self.log, "{}: {cause}", self.what);
            self.quiet_until = Some(Instant::now() + Self::QUIET);
        }
    }

    fn clear(&mut self) {
        self.quiet_until = None;
    }
}
