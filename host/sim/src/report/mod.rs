//! A [`Comparison`](crate::Comparison) for people, for programs and for spreadsheets.

mod compared;
mod explain;
mod html;
mod jobs_csv;
mod json;
mod text;
pub(crate) mod units;

pub use explain::explain;
pub use html::html;
pub use jobs_csv::jobs_csv;
pub use json::json;
pub use text::text;
