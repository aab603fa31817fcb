//! Events on pods. A pod gets one when the cause of its waiting changes, and not when only the numbers do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use allocator_api::Time;
use allot_engine::{Cause, JobId, Why};
use foldhash::HashMap;

use super::{Books, Key, Notice};

/// How soon the engine is asked again why a unit waits. This doubles with each new answer, for causes can flap.
pub const FIRST_INTERVAL: Time = Time(5_000);
const LAST_INTERVAL: Time = Time(600_000);
/// Each review costs a trial placement, so one call makes no more than this.
const MAX_REVIEWS: usize = 256;

/// An event, without its pod.
#[derive(Clone)]
pub struct Note {
    warning: bool,
    reason: &'static str,
    message: String,
}

impl Note {
    pub fn normal(reason: &'static str, message: impl Display) -> Self {
        Self { warning: false, reason, message: message.to_string() }
    }

    pub fn warning(reason: &'static str, message: impl Display) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }
}

/// When a unit is next looked at, and what was found the last time.
#[derive(Clone, Copy)]
pub struct Review {
    due: Time,
    interval: Time,
    cause: Option<Cause>,
}

/// Holds at most a few items for each pod, however slowly they are taken.
#[derive(Default)]
pub struct Notices {
    admitted: BTreeSet<Key>,
    /// Warnings first.
    due: BTreeMap<(bool, Key), Note>,
    /// The reason in each pod's last event.
    told: HashMap<Key, &'static str>,
    reviews: BTreeSet<(Time, JobId)>,
    /// Admissions go first, but only every other time, so that a steady flow of them does not silence the rest.
    others_turn: bool,
}

impl Notices {
    /// Replaces what there is to say of a pod.
    pub fn set(&mut self, key: Key, note: Option<Note>) {
        self.due.remove(&(false, key));
        self.due.remove(&(true, key));
        if let Some(note) = note.filter(|note| self.told.get(&key) != Some(&note.reason)) {
            self.due.insert((!note.warning, key), note);
        }
    }

    /// The watch has shown a pod's admission.
    pub fn confirm(&mut self, key: Key) {
        self.admitted.insert(key);
    }

    pub fn forget(&mut self, key: Key) {
        self.set(key, None);
        self.admitted.remove(&key);
        self.told.remove(&key);
    }

    pub fn watch(&mut self, job: JobId) -> Review {
        self.reviews.insert((Time::ZERO, job));
        Review { due: Time::ZERO, interval: FIRST_INTERVAL, cause: None }
    }

    pub fn unwatch(&mut self, job: JobId, review: Review) {
        self.reviews.remove(&(review.due, job));
    }
}

impl Books {
    /// At most `most` of the events that are due.
    pub fn explain(&mut self, most: usize) -> Vec<Notice> {
        self.review(most.saturating_sub(self.notices.due.len()));
        std::iter::from_fn(|| self.next_notice()).take(most).collect()
    }

    fn next_notice(&mut self) -> Option<Notice> {
        let notices = &mut self.notices;
        let admission = !notices.admitted.is_empty() && (!notices.others_turn || notices.due.is_empty());
        notices.others_turn = admission;
        let (key, Note { warning, reason, message }) = if admission {
            let key = notices.admitted.pop_first()?;
            let role = self.entries.get(&key)?.member().map(|member| self.tenants.role(member));
            let message = role.map_or("admitted".into(), |role| format!("admitted in role {role}"));
            (key, Note::normal("Admitted", message))
        } else {
            let ((_, key), note) = notices.due.pop_first()?;
            notices.told.insert(key, note.reason);
            (key, note)
        };
        Some(Notice { pod: self.entries.get(&key)?.pod.id.clone(), warning, reason, message })
    }

    /// Asks why the units that are due wait, until about `wanted` events have come of it.
    fn review(&mut self, wanted: usize) {
        let (now, enough) = (self.engine.now(), self.notices.due.len().saturating_add(wanted));
        let mut left = MAX_REVIEWS;
        while left > 0 && self.notices.due.len() < enough {
            let due = self.notices.reviews.iter().take_while(|review| review.0 <= now);
            let jobs: Vec<_> =
                due.take(wanted.clamp(16, MAX_REVIEWS).min(left)).map(|review| review.1).collect();
            if jobs.is_empty() {
                return;
            }
            left -= jobs.len();
            for (why, job) in self.why(&jobs).into_iter().zip(jobs) {
                // A unit that only awaits the next pass is about to be admitted.
                self.record_review(job, why.filter(|why| why.cause != Cause::Turn || why.behind.is_some()));
            }
        }
    }

    fn record_review(&mut self, job: JobId, why: Option<Why>) {
        let Some(unit) = self.units.get_mut(&job) else { return };
        let review = &mut unit.review;
        self.notices.unwatch(job, *review);
        if let Some(why) = why {
            if review.cause.replace(why.cause).is_some_and(|old| old != why.cause) {
                review.interval = (review.interval + review.interval).min(LAST_INTERVAL);
            }
            let whole = match unit.pods.len() {
                1 => String::new(),
                pods => format!(" with its group of {pods}"),
            };
            let message = format!("waits in role {}{whole}: {}", self.tenants.role(unit.member), why.reason);
            let note = Note { warning: why.cause == Cause::Hopeless, reason: word(why.cause), message };
            unit.pods.iter().for_each(|&key| self.notices.set(key, Some(note.clone())));
        }
        review.due = self.engine.now() + review.interval;
        self.notices.reviews.insert((review.due, job));
    }
}

fn word(cause: Cause) -> &'static str {
    match cause {
        Cause::Hopeless => "NeverFits",
        Cause::Limit => "OverLimit",
        Cause::Guarantees => "KeptForGuarantees",
        Cause::Room => "NoRoom",
        Cause::Booking => "WouldDelay",
        Cause::Turn => "Queued",
    }
}
