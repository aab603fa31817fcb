//! The rows of the table: what each runs, what it shows and what it must reach.

use std::num::NonZero;
use std::thread;

use crate::case::Case;
use crate::row::{Row, Section, Verdict, count, memory, number, time, times};
use crate::run::{Cycle, Run, Runs};
use crate::script::Generator;
use crate::{clusters, shapes, workloads};

const SORTERS: [&str; 4] = ["drf", "quota", "fifo", "decay"];

/// A script, and Mesos 1.12.0's seconds on it, as recorded on two AMD EPYC cores.
struct Baseline {
    name: &'static str,
    generator: Generator,
    sorter: &'static str,
    cycle: f64,
    process: f64,
    /// How many times faster a cycle must be.
    target: usize,
}

#[rustfmt::skip]
const MESOS: [Baseline; 5] = [
    Baseline { name: "quota",   generator: clusters::quota,   sorter: "drf",    cycle: 33.0, process: 121.0, target: 5000 },
    Baseline { name: "quota",   generator: clusters::quota,   sorter: "random", cycle: 25.0, process: 80.0,  target: 5000 },
    Baseline { name: "tree",    generator: clusters::tree,    sorter: "drf",    cycle: 5.2,  process: 88.0,  target: 500 },
    Baseline { name: "metrics", generator: clusters::metrics, sorter: "drf",    cycle: 2.7,  process: 34.0,  target: 500 },
    Baseline { name: "decline", generator: clusters::decline, sorter: "drf",    cycle: 0.44, process: 25.0,  target: 100 },
];

impl Baseline {
    fn case(&self, scale: usize) -> Case {
        Case::Replay { name: self.name, generator: self.generator, scale, sorter: self.sorter }
    }
}

pub fn sections() -> [Section; 7] {
    [against_mesos(), small_changes(), scaling(), million_agents(), awkward_shapes(), simulator(), arms()]
}

fn against_mesos() -> Section {
    let row = |mesos: Baseline| {
        let name = format!("mesos/{}/{}", mesos.name, mesos.sorter);
        Row::new(name, format!("cycle {}x", count(mesos.target)), [mesos.case(1)], move |runs| {
            let (cycle, process) = (runs[0].best(granting_cycle), runs[0].best(wall));
            let figures = vec![
                count(runs[0].first().cycles[0].offers),
                time(runs[0].best(per_offer)),
                time(cycle),
                time(mesos.cycle),
                times(mesos.cycle / cycle),
                time(process),
                time(mesos.process),
                times(mesos.process / process),
            ];
            Verdict { figures, met: mesos.cycle / cycle >= mesos.target as f64 }
        })
    };
    Section {
        title: "Against Mesos 1.12.0, whose times were recorded and are not run here",
        columns: &["Offers", "An offer", "Cycle", "Mesos", "Ratio", "Process", "Mesos", "Ratio"],
        limit: 10,
        rows: MESOS.map(row).into(),
    }
}

fn small_changes() -> Section {
    // Each script first has some cycles that fill the cluster.
    let row = |(change, script, generator, filling): (_, _, Generator, usize)| {
        let cases = [1, 10].map(|scale| Case::replay(script, generator, scale));
        Row::new(format!("change/{change}"), "both under 100 µs", cases, move |runs| {
            let cycles = [0, 1].map(|case| runs[case].best(|run| mean(run.cycles.iter().skip(filling))));
            Verdict { figures: cycles.map(time).into(), met: cycles.iter().all(|&cycle| cycle < 1e-4) }
        })
    };
    Section {
        title: "A cycle after little or no change",
        columns: &["Scale 1", "Scale 10"],
        limit: 10,
        rows: vec![
            row(("nothing", "quota", clusters::quota, 1)),
            row(("one-offer-declined", "one-declined", clusters::one_declined, 2)),
            row(("one-agent-added", "one-added", clusters::one_added, 1)),
        ],
    }
}

fn scaling() -> Section {
    let row = |mesos: Baseline| {
        let name = format!("scale/{}/{}", mesos.name, mesos.sorter);
        Row::new(name, "time 15x, memory 12x", [mesos.case(1), mesos.case(10)], |runs| {
            let (slower, larger) = (growth(runs, wall), growth(runs, peak));
            let figures = vec![
                time(runs[0].best(wall)),
                time(runs[1].best(wall)),
                times(slower),
                memory(runs[0].best(peak)),
                memory(runs[1].best(peak)),
                times(larger),
            ];
            Verdict { figures, met: slower <= 15.0 && larger <= 12.0 }
        })
    };
    Section {
        title: "The whole process at scale 10",
        columns: &["Time at 1", "At 10", "Ratio", "Memory at 1", "At 10", "Ratio"],
        limit: 20,
        rows: MESOS.map(row).into(),
    }
}

fn million_agents() -> Section {
    let row = |name, generator| {
        Row::new(format!("million/{name}"), "cycle 2 s, 2 GB", [Case::replay(name, generator, 100)], |runs| {
            let (cycle, bytes) = (runs[0].best(granting_cycle), runs[0].best(peak));
            let figures = vec![time(cycle), time(runs[0].best(wall)), memory(bytes)];
            Verdict { figures, met: cycle < 2.0 && bytes < 2e9 }
        })
    };
    Section {
        title: "A million agents and 100,000 roles",
        columns: &["Cycle", "Process", "Memory"],
        limit: 40,
        rows: vec![row("wide", clusters::wide), row("nested", clusters::nested)],
    }
}

fn awkward_shapes() -> Section {
    // Linear work grows 10 times, and quadratic 100. This is about midway between them, as factors go.
    const CLIFF: usize = 30;
    let row = |(name, generator), sorter| {
        let cases = [1, 10].map(|scale| Case::Replay { name, generator, scale, sorter });
        Row::new(format!("shape/{name}/{sorter}"), format!("both under {CLIFF}x"), cases, |runs| {
            let (cycles, process) = (growth(runs, all_cycles), growth(runs, wall));
            let figures = vec![
                time(runs[0].best(per_offer)),
                time(runs[1].best(per_offer)),
                times(cycles),
                time(runs[1].best(wall)),
                times(process),
            ];
            Verdict { figures, met: cycles.max(process) < CLIFF as f64 }
        })
    };
    Section {
        title: "Awkward shapes at scale 1 and 10",
        columns: &["An offer at 1", "At 10", "Cycles grow", "Process at 10", "Process grows"],
        limit: 10,
        rows: shapes::ALL.into_iter().flat_map(|shape| SORTERS.map(|sorter| row(shape, sorter))).collect(),
    }
}

fn simulator() -> Section {
    fn verdict(runs: &Runs, met: impl Fn(f64, f64, f64) -> bool) -> Verdict {
        let (jobs, seconds, bytes) = (runs.first().jobs, runs.best(wall), runs.best(peak));
        let rate = jobs as f64 / seconds;
        let figures = vec![count(jobs), time(seconds), number(rate), memory(bytes)];
        Verdict { figures, met: met(rate, seconds, bytes) }
    }
    let pool_row = |roles, target: usize, sorter| {
        let (name, case) = (format!("jobs/pool-{roles}/{sorter}"), pool(roles, vec![sorter]));
        Row::new(name, format!("{} jobs/s", count(target)), [case], move |runs| {
            verdict(&runs[0], |rate, _, _| rate >= target as f64)
        })
    };
    let mut rows = vec![pool_row(1, 500_000, "drf")];
    rows.extend(SORTERS.map(|sorter| pool_row(200, 200_000, sorter)));
    let case =
        Case::Compare { name: "overloaded".into(), config: workloads::overloaded(), sorters: vec!["drf"] };
    rows.push(Row::new("jobs/overloaded/drf".into(), "30 s, 1 GB", [case], |runs| {
        verdict(&runs[0], |_, seconds, bytes| seconds < 30.0 && bytes < 1e9)
    }));
    Section {
        title: "One arm of the simulator, with generating the jobs and reporting",
        columns: &["Jobs", "Process", "Jobs/s", "Memory"],
        limit: 45,
        rows,
    }
}

fn arms() -> Section {
    let cores = thread::available_parallelism().map_or(1, NonZero::get).min(SORTERS.len());
    // Generating and reporting are not shared out, and some arms end before others.
    let target = 0.7 * cores as f64;
    let (name, case) = (format!("arms/{}", SORTERS.len()), pool(200, SORTERS.into()));
    let row = Row::new(name, format!("{target:.1} of {cores} cores"), [case], move |runs| {
        let busy = runs[0].best(|run| run.wall / run.cpu).recip();
        Verdict { figures: vec![time(runs[0].best(wall)), number(busy)], met: busy >= target }
    });
    Section { title: "Arms side by side", columns: &["Process", "Busy cores"], limit: 20, rows: vec![row] }
}

fn pool(roles: usize, sorters: Vec<&'static str>) -> Case {
    Case::Compare { name: format!("pool-{roles}"), config: workloads::pool(roles), sorters }
}

/// A figure of the second case over that of the first.
fn growth(runs: &[Runs], figure: fn(&Run) -> f64) -> f64 {
    runs[1].best(figure) / runs[0].best(figure)
}

fn wall(run: &Run) -> f64 {
    run.wall
}

fn peak(run: &Run) -> f64 {
    run.peak_bytes
}

fn all_cycles(run: &Run) -> f64 {
    run.cycles.iter().map(|cycle| cycle.seconds).sum()
}

fn per_offer(run: &Run) -> f64 {
    all_cycles(run) / run.cycles.iter().map(|cycle| cycle.offers).sum::<usize>() as f64
}

fn granting_cycle(run: &Run) -> f64 {
    mean(run.cycles.iter().filter(|cycle| cycle.offers > 0))
}

fn mean<'a>(cycles: impl Iterator<Item = &'a Cycle> + Clone) -> f64 {
    cycles.clone().map(|cycle| cycle.seconds).sum::<f64>() / cycles.count() as f64
}
