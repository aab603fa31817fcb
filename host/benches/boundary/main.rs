//! What the plugin boundary costs: `cargo bench -p allot --bench boundary`.
//!
//! Both sides are the stock `drf`. One is its source, compiled in; the other is its library, opened by the loader.

// The plugin's types are private, and only its call of `export!` names them. So this crate stands in for
// `allocator_api`, with an `export!` that gives a constructor in place of a library.
extern crate allocator_api as api;
extern crate self as allocator_api;

mod books;
#[path = "../../../plugins/drf/src/lib.rs"]
mod drf;
mod side;

use std::hint::black_box;

use allot_loader::{Catalog, Options};
use api::*;
use books::Books;
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion};
use side::{Native, Side};

macro_rules! constructor {
    (sorter: $plugin:ty) => {
        pub fn new(setup: &api::Setup) -> Result<impl api::Sorter + use<>, api::Error> {
            <$plugin as api::Plugin>::new(setup)
        }
    };
}
use constructor as export;

const ROLES: [u32; 3] = [10, 1000, 100_000];

#[derive(Clone, Copy)]
enum Work {
    /// A walk that ends at its first node, as most do.
    First,
    /// A walk over every role.
    Walk,
    /// A grant to each role in turn, which moves it from the front to the back.
    Update,
}

fn main() -> Result<(), Error> {
    let (log, options) = (slog::Logger::root(slog::Discard, slog::o!()), Options::new());
    let library = Catalog::open(&[], &log)?.sorter("drf", &options)?;
    let setup = Setup::new(&options, log);

    let mut criterion = Criterion::default().configure_from_args();
    for (name, work) in [("first", Work::First), ("walk", Work::Walk), ("update", Work::Update)] {
        let mut group = criterion.benchmark_group(name);
        for roles in ROLES {
            let mut native = Books::new(roles, Native(drf::new(&setup)?));
            let mut loaded = Books::new(roles, library.build()?);
            assert!(native.walk().eq(loaded.walk()), "the two sides give different orders");
            measure(&mut group, BenchmarkId::new("native", roles), work, &mut native);
            measure(&mut group, BenchmarkId::new("boundary", roles), work, &mut loaded);
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}

fn measure(group: &mut BenchmarkGroup<WallTime>, id: BenchmarkId, work: Work, books: &mut Books<impl Side>) {
    group.bench_function(id, |bencher| match work {
        Work::First => bencher.iter(|| black_box(&mut *books).walk().next()),
        Work::Walk => bencher.iter(|| black_box(&mut *books).walk().count()),
        Work::Update => bencher.iter(|| black_box(&mut *books).grant()),
    });
}
