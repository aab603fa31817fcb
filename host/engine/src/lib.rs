//! The books, quota, the offer cycle and job placement.

mod error;
mod names;
mod policy;
mod settings;

pub use error::{Error, Result};
pub use names::{MAX_NAME_BYTES, MAX_ROLE_DEPTH, check_length, check_role};
pub use policy::{Factory, Fault, Policy, Seat};
pub use settings::{AgentOrder, Blocked, Fit, IdleGuarantees, Quota, Settings};
