//! The rules for sorters.
//!
//! The suite does not know what order is right, so it sets one order against another that must agree with it. How
//! ties fall and what a seed draws are the sorter's business, and the comparisons leave room for both.

mod books;
mod stage;
mod step;

use allocator_api::abi::SorterObject;
use allocator_api::{Name, Needs, NodeId};
use allot_engine::Factory;

use super::rule::{About, Checked, Rule, Stop, answer, require};
use stage::Stage;
use step::{Ask, Step};

type Sorters = Factory<SorterObject>;

/// Two fair draws put a pair opposite ways round this often with a chance below 4^-24.
const DRAWS: u64 = 24;
/// An order that hangs on a hash table's whim shows among this many instances, even with two nodes.
const TWINS: usize = 8;

pub const RULES: &[Rule<SorterObject, Step>] = &[
    Rule { about: About::basic("no-panic", "no hook panics"), step: Step::any, check: no_panic },
    Rule {
        about: About::basic("each-once", "a walk gives each eligible node once, and no other"),
        step: Step::plain,
        check: whole_walks,
    },
    Rule {
        about: About::basic("abandoned-walks", "a walk that is cut short leaves nothing to the next"),
        step: Step::abandoning,
        check: whole_walks,
    },
    Rule {
        about: About::basic("confined-walks", "a walk keeps to its lanes and subtrees, which may overlap"),
        step: Step::confined,
        check: whole_walks,
    },
    Rule {
        about: About::basic("rejoining", "nodes leave and come back, and their ids are used again"),
        step: Step::leaving,
        check: whole_walks,
    },
    Rule {
        about: About::basic("repeatable", "the same facts, history and seed give the same order"),
        step: Step::any,
        check: repeatable,
    },
    Rule {
        about: About::new("scopes-filter", "lanes and scopes only filter the order"),
        step: Step::confined,
        check: scopes_filter,
    },
    Rule {
        about: About::new("needs", "the order rests on nothing that `needs` disclaims"),
        step: Step::any,
        check: needs,
    },
    Rule {
        about: About::new("up-to-date", "the order keeps up with the nodes, the totals and the time"),
        step: Step::any,
        check: up_to_date,
    },
    Rule {
        about: About::new("looking", "`explain`, `gauges` and `save` do not change the order"),
        step: Step::any,
        check: looking,
    },
    Rule {
        about: About::new("gauges", "each gauge is a finite figure about the root or a node that is there"),
        step: Step::leaving,
        check: gauges,
    },
    // With no departures, ids and the order of joining agree, so a successor breaks ties as its forerunner does.
    Rule {
        about: About::new("save-restore", "a restored instance gives the same order, under other ids"),
        step: Step::plain,
        check: save_restore,
    },
];

/// Takes the steps on each stage, and hands `judge` every walk and then a last one of all roles.
fn play<const N: usize>(
    mut stages: [Stage; N],
    steps: &[Step],
    mut judge: impl FnMut(&mut [Stage; N], &Ask) -> Checked,
) -> Checked {
    for step in steps {
        match step {
            Step::Walk(ask) => judge(&mut stages, ask)?,
            _ => stages.iter_mut().try_for_each(|stage| stage.take(step))?,
        }
    }
    judge(&mut stages, &Ask::everyone(1))
}

/// Requires that `stage` puts no two nodes one way round while all `others` put them the other, whatever the seed.
fn agree(stage: &mut Stage, others: &mut [Stage], ask: &Ask, other: &str) -> Checked {
    let ask = Ask { stop: None, ..ask.clone() };
    let order = stage.walk(&ask)?;
    let mut disputed: Vec<_> =
        (0..order.len()).flat_map(|second| (0..second).map(move |first| (first, second))).collect();
    let before = |walk: &[Name], a: usize, b: usize| {
        walk.iter().find(|name| **name == order[a] || **name == order[b]) == Some(&order[a])
    };
    for draw in 0..if stage.given.seed { DRAWS } else { 1 } {
        let ask = Ask { seed: ask.seed + draw, ..ask.clone() };
        let own = if draw == 0 { order.clone() } else { stage.walk(&ask)? };
        disputed.retain(|&(a, b)| before(&own, a, b));
        for other in &mut *others {
            let theirs = other.walk(&ask)?;
            disputed.retain(|&(a, b)| before(&theirs, b, a));
        }
        if disputed.is_empty() {
            return Ok(());
        }
    }
    let (a, b) = disputed[0];
    Err(format!("{ask} put {} before {}, but {other} puts it after", order[a], order[b]).into())
}

fn same(ask: &Ask, order: &[Name], other: &[Name], when: &str) -> Checked {
    require(order == other, || format!("{ask} gave {order:?}, but {other:?} {when}"))
}

fn no_panic(factory: &Sorters, steps: &[Step]) -> Checked {
    play([Stage::new(factory)?], steps, |[stage], ask| {
        stage.raw_walk(ask)?;
        let saved = stage.look()?;
        // Any answer will do for a damaged state.
        for part in [&saved[..], &saved[..saved.len() / 2]].into_iter().filter(|part| !part.is_empty()) {
            let hook = if part == saved { "restore" } else { "restore(half of what was saved)" };
            let _ = answer(hook, Stage::new(factory)?.sorter.restore(part.into()))?;
        }
        Ok(())
    })
}

fn whole_walks(factory: &Sorters, steps: &[Step]) -> Checked {
    play([Stage::new(factory)?], steps, |[stage], ask| stage.walk(ask).map(drop))
}

fn repeatable(factory: &Sorters, steps: &[Step]) -> Checked {
    let mut orders = Vec::new();
    play([Stage::new(factory)?], steps, |[stage], ask| stage.walk(ask).map(|order| orders.push(order)))?;
    // A long case has pairs enough for one twin to tell.
    for _ in 0..(TWINS * 2 / steps.len().max(1)).clamp(1, TWINS) {
        let mut orders = orders.iter();
        play([Stage::new(factory)?], steps, |[twin], ask| {
            let first = orders.next().map_or(&[][..], Vec::as_slice);
            same(ask, first, &twin.walk(ask)?, "from another instance that was told the same")
        })?;
    }
    Ok(())
}

fn scopes_filter(factory: &Sorters, steps: &[Step]) -> Checked {
    let stage = Stage::new(factory)?;
    if stage.given.seed {
        return Err(Stop::Exempt("it draws on the seed"));
    }
    play([stage], steps, |[stage], ask| {
        let (confined, mut all) = (stage.walk(ask)?, stage.walk(&Ask::everyone(ask.seed))?);
        all.retain(|name| confined.contains(name));
        same(ask, &confined, &all, "is their order in a walk of all roles")
    })
}

fn needs(factory: &Sorters, steps: &[Step]) -> Checked {
    let declared = Stage::new(factory)?.given;
    if declared == Needs::default() {
        return Err(Stop::Exempt("it needs everything"));
    }
    let extras = [
        (Needs { demand: true, ..declared }, "an instance that is shown the demand"),
        (Needs { seed: true, ..declared }, "an instance that is given the seed"),
        (Needs { history: true, ..declared }, "an instance that hears of each change at once"),
    ];
    for (given, other) in extras.into_iter().filter(|(given, _)| *given != declared) {
        let stages = [Stage::new(factory)?, Stage { given, ..Stage::new(factory)? }];
        play(stages, steps, |[stage, others @ ..], ask| agree(stage, others, ask, other))?;
    }
    Ok(())
}

fn up_to_date(factory: &Sorters, steps: &[Step]) -> Checked {
    let stage = Stage::new(factory)?;
    if stage.given.history {
        return Err(Stop::Exempt("it may remember, so save-restore checks this"));
    }
    play([stage], steps, |[stage], ask| {
        // A tie by id or by the order of joining falls one way in each of these.
        let mut order = stage.by_id();
        order.retain(|&id| stage.books.children(id).is_empty());
        order.sort_by_key(|id| &stage.books.nodes[id.index()].name);
        let forwards = stage.successor(factory, &[], &order)?;
        order.reverse();
        let mut others = [forwards, stage.successor(factory, &[], &order)?];
        agree(stage, &mut others, ask, "a new instance with the same facts")
    })
}

fn looking(factory: &Sorters, steps: &[Step]) -> Checked {
    play([Stage::new(factory)?, Stage::new(factory)?], steps, |[quiet, watched], ask| {
        watched.look()?;
        same(ask, &quiet.walk(ask)?, &watched.walk(ask)?, "after calls of `gauges`, `explain` and `save`")
    })
}

fn gauges(factory: &Sorters, steps: &[Step]) -> Checked {
    play([Stage::new(factory)?], steps, |[stage], _| {
        stage.gauges()?.iter().try_for_each(|gauge| {
            let (name, node) = (&gauge.name, gauge.node);
            let known = node == NodeId::ROOT || stage.has(node);
            require(known, || format!("gauge {name:?} is about node {}, which is not there", node.0))?;
            require(gauge.value.is_finite(), || format!("gauge {name:?} is {}", gauge.value))
        })
    })
}

fn save_restore(factory: &Sorters, steps: &[Step]) -> Checked {
    play([Stage::new(factory)?], steps, |[stage], ask| {
        let saved = stage.save()?;
        let other = if saved.is_empty() {
            "a new instance, to which `save` left nothing,"
        } else {
            "a restored instance"
        };
        let successor = stage.successor(factory, &saved, &stage.by_id())?;
        agree(stage, &mut [successor], ask, other)
    })
}
