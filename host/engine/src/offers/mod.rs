//! Offers: the cycle that makes them, and what frameworks do with them.

mod agenda;
mod cycle;
mod filters;
mod holdings;
mod operations;

pub use agenda::Agenda;
pub use cycle::Cycle;
pub use holdings::{At, Holding};
pub use operations::Validator;
