//! What the long-running commands share.
//!
//! A [`Host`] owns an engine on one thread, and everything else reaches it through its [`Desk`].

mod clock;
mod desk;
mod failure;
mod host;
mod plugins;

pub use clock::Clock;
pub use desk::{Desk, Inbox};
pub use failure::{Failure, Result};
pub use host::{FrameworkRow, Host, Waiting, WaitingJob};
pub use plugins::{Choice, Chosen, Plugins};
