//! A plugin of each kind that does the wrong thing that its option `fault` names.

mod sorter;
mod tracker;
mod validator;

use allocator_api::{Error, Setup};

const OPTIONS: &[(&str, &str)] = &[("fault", "a hook to panic in, or a bad answer to give")];

struct Fault(String);

impl Fault {
    fn new(setup: &Setup) -> Result<Self, Error> {
        Ok(Self(setup.option("fault")?.unwrap_or_default()))
    }

    /// Panics if the fault lists this hook.
    fn trip(&self, hook: &str) {
        assert!(self.0.split('+').all(|fault| fault != hook), "tripped in {hook}");
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        self.trip("drop");
    }
}

/// Megabytes of text in which no round number of bytes ends a character.
fn rant() -> String {
    "\u{1b}[31m".to_owned() + &"\u{20ac}".repeat(1 << 20)
}

allocator_api::export!(sorter: sorter::Unruly, role_tracker: tracker::Unruly, validator: validator::Unruly);
