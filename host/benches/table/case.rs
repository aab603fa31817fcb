//! One command to time, and the files that it reads.

use std::fs::{self, File};
use std::io::{BufWriter, Result, Write};
use std::path::Path;

use crate::script::{Generator, Script};

const DEFAULT_SORTER: &str = "drf";

pub enum Case {
    /// `sorter` orders both the roles and the frameworks.
    Replay { name: &'static str, generator: Generator, scale: usize, sorter: &'static str },
    /// Each sorter is an arm.
    Compare { name: String, config: String, sorters: Vec<&'static str> },
}

impl Case {
    /// A script under the default config.
    pub fn replay(name: &'static str, generator: Generator, scale: usize) -> Self {
        Self::Replay { name, generator, scale, sorter: DEFAULT_SORTER }
    }

    /// Writes the files to `folder`, and gives the arguments for an `allot` that runs there.
    pub fn prepare(&self, folder: &Path) -> Result<String> {
        match self {
            &Self::Replay { name, generator, scale, sorter } => {
                let script = format!("{name}-{scale}.jsonl");
                let mut file = BufWriter::new(File::create(folder.join(&script))?);
                generator(&mut Script(&mut file), scale)?;
                file.flush()?;
                if sorter == DEFAULT_SORTER {
                    return Ok(format!("replay --summary {script}"));
                }
                let config =
                    format!("[allocator]\nrole_sorter = {sorter:?}\nframework_sorter = {sorter:?}\n");
                fs::write(folder.join(format!("{sorter}.toml")), config)?;
                Ok(format!("replay --summary --config {sorter}.toml {script}"))
            }
            Self::Compare { name, config, sorters } => {
                fs::write(folder.join(format!("{name}.toml")), config)?;
                Ok(format!("compare --json --config {name}.toml --sorter {}", sorters.join(" --sorter ")))
            }
        }
    }
}
