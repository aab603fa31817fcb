//! Reads cluster logs into compact lists of jobs.

mod source;
mod template;

pub use source::{Decimal, Source};
pub use template::Template;
