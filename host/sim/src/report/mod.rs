//! A [`Comparison`](crate::Comparison) for people, for programs and for spreadsheets.

mod jobs_csv;
mod json;
mod text;
mod units;

pub use jobs_csv::jobs_csv;
pub use json::json;
pub use text::text;
