//! Storing a batch, and undoing it if that fails.

use allocator_api::Time;
use allot_console::{Failure, Result};

use super::books::{self, Books};
use super::{Due, Master};

/// How long nothing is decided after a failed write, since each failure costs a rebuild.
const PAUSE: Time = Time(1000);

impl Master {
    pub(super) fn commit(&mut self) -> Result<()> {
        if self.records.has_changes() {
            self.write().inspect_err(|failure| {
                slog::error!(self.log, "{failure}");
                self.failed_writes += 1;
                self.roll_back();
            })?;
        } else if self.trouble.is_some() && self.now() >= self.due.probe {
            // So that the trouble ends even if nobody calls. There is nothing to undo.
            let _ = self.write();
        }
        self.plugins_before = None;
        self.deliver();
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        if let Err(error) = self.store.commit(&mut self.records) {
            let cause = format!("cannot write to the store, so nothing was changed: {error}");
            (self.trouble, self.due.probe) = (Some(cause.clone()), self.now() + PAUSE);
            return Err(Failure::unavailable(cause));
        }
        if self.trouble.take().is_some() {
            slog::info!(self.log, "the store can be written again");
        }
        Ok(())
    }

    /// Returns to the last commit. Offers are not stored, so all are rescinded.
    fn roll_back(&mut self) {
        self.records.tables().into_iter().for_each(|(_, table)| table.roll_back());
        // What the sorters have learnt since the last save is still true, unless a swap has just replaced them.
        let (mut memories, learnt) = (books::memories(&self.records), self.books.engine.memories());
        memories.of_roles.extend(learnt.of_roles);
        memories.of_frameworks.extend(learnt.of_frameworks);
        if let Some(before) = self.plugins_before.take() {
            self.plugins = before;
        }
        match Books::build(&self.records, &self.plugins, &memories, self.now()) {
            Ok(books) => self.books = books,
            Err(error) => {
                // Memory no longer agrees with the disk, which is whole. Only a new start can bring them together.
                slog::crit!(self.log, "cannot return to the stored state: {error}");
                std::process::exit(1);
            }
        }
        self.resume_streams();
        self.await_agents();
        let resume = self.now() + PAUSE;
        self.due = Due { chores: resume, pass: resume, memories: self.due.memories.max(resume), ..self.due };
    }
}
