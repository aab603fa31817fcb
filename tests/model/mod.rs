//! A plain, slow statement of the rules, and seeded runs in which the engine must give the same answers.
//!
//! The rules are in [`quota`], [`offers`], [`jobs`] and [`fit`]. They keep no sums, lanes or agenda: each cycle
//! visits every agent, and each pass tries every waiting job.
//!
//! `ALLOT_MODEL_SEEDS=0..5000 cargo test --test cli model` tries other seeds. A failure is cut down to a short
//! script for `allot replay`.

mod calls;
mod cluster;
mod facts;
mod fit;
mod generate;
mod jobs;
mod offers;
mod order;
mod pair;
mod plugins;
mod quota;
mod resources;
mod shrink;

use std::collections::BTreeSet;
use std::ops::Range;

use rand::RngExt;
use rand::seq::IndexedRandom;

use calls::Call;
use generate::{CLOCK, CLUSTER, Generator, JOBS, Mix, OFFERS, OPENING};
use pair::{Failure, Pair};
use plugins::SORTERS;

/// How many changes a run tries to make.
const STEPS: usize = 80;

struct Trial {
    name: &'static str,
    seeds: Range<u64>,
    agent_order: &'static str,
    blocked: &'static [&'static str],
    changes: &'static [Mix],
    /// The calls that follow a change, each group with its chance.
    questions: &'static [(f64, &'static [Call])],
    /// The lists that some answer must have filled, lest the two agree on nothing at all.
    must_see: &'static [&'static str],
}

impl Trial {
    fn run(self) {
        let chosen = std::env::var("ALLOT_MODEL_SEEDS").ok().map(|text| {
            let range =
                text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
            range.expect("ALLOT_MODEL_SEEDS must be a range such as 0..5000")
        });
        let mut seen = BTreeSet::new();
        for seed in chosen.clone().unwrap_or(self.seeds.clone()) {
            println!("seed {seed}");
            let mut generator = Generator::new(seed);
            let (config, mut calls) = (generator.config(self.agent_order, self.blocked), Vec::new());
            if let Err(failure) = self.play(seed, generator, &config, &mut calls, &mut seen) {
                let report = shrink::report(&format!("model-{}-{seed}", self.name), &config, calls, failure);
                panic!("the engine and the model differ at seed {seed}\n{report}");
            }
        }
        assert!(
            chosen.is_some() || self.must_see.iter().all(|&list| seen.contains(list)),
            "saw only {seen:?}"
        );
    }

    fn play(
        &self,
        seed: u64,
        mut generator: Generator,
        config: &str,
        calls: &mut Vec<Call>,
        seen: &mut BTreeSet<String>,
    ) -> Result<(), Failure> {
        let mut make = |pair: &mut Pair, call: Call| {
            calls.push(call.clone());
            let answer = pair.call(&call)?;
            let lists = answer.as_object().into_iter().flatten();
            seen.extend(lists.filter(|(_, list)| !list[0].is_null()).map(|(name, _)| name.clone()));
            Ok(())
        };
        let mut pair = Pair::new(config);
        let role_sorter = Some(SORTERS[seed as usize % SORTERS.len()].clone());
        make(&mut pair, Call::SetSorter { role_sorter, framework_sorter: Some(generator.pick(&SORTERS)) })?;
        for &(times, maker) in OPENING {
            for _ in 0..times {
                maker(&mut generator, &pair.cluster, &pair.sorters)
                    .map_or(Ok(()), |call| make(&mut pair, call))?;
            }
        }
        let habits = generator.habits(self.changes);
        for _ in 0..STEPS {
            let Ok((_, maker)) = habits.choose_weighted(&mut generator.rng, |habit| habit.0) else { break };
            let Some(change) = maker(&mut generator, &pair.cluster, &pair.sorters) else { continue };
            make(&mut pair, change)?;
            for (_, questions) in
                self.questions.iter().filter(|(chance, _)| generator.rng.random_bool(*chance))
            {
                questions.iter().try_for_each(|question| make(&mut pair, question.clone()))?;
            }
        }
        Ok(())
    }
}

const OF_OFFERS: Trial = Trial {
    name: "offers",
    seeds: 0..32,
    agent_order: "name",
    blocked: &["wait", "skip", "backfill"],
    changes: &[CLOCK, CLUSTER, OFFERS],
    questions: &[(0.6, &[Call::Allocate])],
    must_see: &["offers"],
};

const OF_JOBS: Trial = Trial {
    name: "jobs",
    seeds: 200..224,
    changes: &[CLOCK, CLUSTER, JOBS],
    questions: &[(0.25, &[Call::Place, Call::Allocations])],
    must_see: &["started", "evicted", "set_aside", "ended"],
    ..OF_OFFERS
};

#[test]
fn a_cycle_makes_the_offers_of_the_model() {
    OF_OFFERS.run();
}

#[test]
fn a_shuffled_cycle_leaves_the_model_nothing_to_offer() {
    Trial { name: "shuffled", seeds: 100..108, agent_order: "random", ..OF_OFFERS }.run();
}

#[test]
fn a_pass_places_the_jobs_of_the_model() {
    OF_JOBS.run();
}

/// Passes are few and the cluster stands still, so that many jobs try to pass each booking.
#[test]
fn long_queues_are_backfilled_as_in_the_model() {
    Trial {
        name: "backfill",
        seeds: 400..432,
        blocked: &["backfill"],
        changes: &[CLOCK, JOBS],
        questions: &[(0.08, &[Call::Place])],
        must_see: &["started", "evicted"],
        ..OF_JOBS
    }
    .run();
}

#[test]
fn offers_and_jobs_share_a_cluster_as_in_the_model() {
    Trial {
        name: "both",
        seeds: 300..316,
        changes: &[CLOCK, CLUSTER, OFFERS, JOBS],
        questions: &[(0.25, &[Call::Place, Call::Allocations]), (0.1, &[Call::Allocate])],
        must_see: &["offers", "started"],
        ..OF_JOBS
    }
    .run();
}
