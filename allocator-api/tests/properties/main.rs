//! The helpers and the resource arithmetic, against plain statements of what they should do.

mod keyed;
mod resources;
mod tracked;

use allocator_api::{Plugin, Setup, slog};

fn plugin<P: Plugin>() -> P {
    P::new(&Setup::new(&Default::default(), slog::Logger::root(slog::Discard, slog::o!()))).unwrap()
}
