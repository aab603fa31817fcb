//! Keeps the books in step with one kind of object: a list, then a watch, and a new list after any failure.
//!
//! `kube`'s own watcher does not say when it has recovered, and admission must know.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::core::WatchEvent;
use kube::core::params::{ListParams, WatchParams};
use slog::Logger;
use tokio::time::{Instant, sleep, timeout_at};

use super::api::{Api, Fault, Request};
use super::objects::{Kind, Page};
use super::{Trouble, tell};
use crate::Desk;
use crate::books::Change;

/// The most objects that are held whole at one time.
const PAGE: u32 = 250;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// The server ends each watch after this long, so a connection that has died in silence is found out.
const WATCH_SECONDS: u32 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// A watch that ends sooner has not worked.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// Runs until it is dropped.
pub async fn follow<K: Kind>(api: Api, desk: Desk, log: Logger) {
    let mut trouble = Trouble::new(format!("cannot follow the {}, so admission waits", K::PLURAL), &log);
    let mut failures = 0;
    loop {
        let fault = match list::<K>(&api, &desk).await {
            Ok(mut version) => loop {
                let began = Instant::now();
                let outcome = watch::<K>(&api, &desk, &mut version).await;
                if began.elapsed() >= SHORTEST_WATCH {
                    failures = 0;
                    trouble.clear();
                }
                match outcome {
                    Ok(()) if began.elapsed() >= SHORTEST_WATCH => {}
                    Ok(()) => break Fault::Unsure("the watch ended at once".into()),
                    Err(fault) => break fault,
                }
            },
            Err(fault) => fault,
        };
        tell(&desk, |controller| controller.lose_track(K::PLURAL)).await;
        trouble.report(&fault);
        sleep(fault.pause(failures)).await;
        failures += 1;
    }
}

fn collection<K: Kind>() -> kube::core::Request {
    kube::core::Request::new(format!("/api/v1/{}", K::PLURAL))
}

/// Reads the newest state, whose pages are all of one moment, and gives that moment's version.
async fn list<K: Kind>(api: &Api, desk: &Desk) -> Result<String, Fault> {
    let (mut params, mut listed) = (ListParams::default().limit(PAGE), HashSet::new());
    loop {
        let request = collection::<K>().list(&params).map_err(kube::Error::BuildRequest)?;
        let request = Request::get(request.uri().to_string());
        let Page::<K> { metadata, items } = match api.read(&request, Instant::now() + PAGE_TIMEOUT).await {
            // Starting over would only add to the load.
            Err(Fault::Busy(pause)) => {
                sleep(pause).await;
                continue;
            }
            page => page?,
        };
        listed.extend(items.iter().flatten().map(|object| object.key().to_owned()));
        hand_in(desk, items.into_iter().flatten().map(K::seen).collect()).await;
        params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            tell(desk, move |controller| controller.observe(K::missing(controller.books(), &listed))).await;
            return metadata.resource_version.ok_or_else(|| Fault::Unsure("the list has no version".into()));
        }
    }
}

/// Hands in all that happens after `version`, and moves that along.
async fn watch<K: Kind>(api: &Api, desk: &Desk, version: &mut String) -> Result<(), Fault> {
    let params = WatchParams::default().timeout(WATCH_SECONDS);
    let request = collection::<K>().watch(&params, version).map_err(kube::Error::BuildRequest)?;
    let deadline = Instant::now() + SILENCE;
    let events =
        timeout_at(deadline, api.client.request_events::<K>(request)).await.map_err(|_| Fault::late())??;
    tell(desk, |controller| controller.catch_up(K::PLURAL)).await;
    let mut batches = pin!(events.ready_chunks(PAGE as usize));
    while let Some(batch) = timeout_at(deadline, batches.next()).await.map_err(|_| Fault::late())? {
        let mut changes = Vec::with_capacity(batch.len());
        for event in batch {
            match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    version.clone_from(&object.metadata().resource_version);
                    changes.push(object.seen());
                }
                WatchEvent::Deleted(object) => {
                    version.clone_from(&object.metadata().resource_version);
                    changes.push(object.gone());
                }
                WatchEvent::Bookmark(mark) => *version = mark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            }
        }
        hand_in(desk, changes).await;
    }
    Ok(())
}

async fn hand_in(desk: &Desk, changes: Vec<Change>) {
    tell(desk, |controller| controller.observe(changes)).await;
}
