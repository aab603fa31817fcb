//! The log of the host and its plugins, on standard error.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::Mutex;

use clap::ValueEnum;
use slog::{Drain, FnValue, KV, Logger, OwnedKVList, Record};

use crate::terminal;

#[derive(clap::Args)]
#[group(id = "log")]
#[command(next_help_heading = "Logging")]
pub struct Args {
    /// The least severe records to write to standard error
    #[arg(long, id = "log-level", value_name = "LEVEL", global = true, default_value = "info")]
    log_level: Level,
    /// How to write them
    #[arg(
        long = "log-format",
        id = "log-format",
        value_name = "FORMAT",
        global = true,
        default_value = "text"
    )]
    pub format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Args {
    /// Records that cannot be written are dropped: a closed standard error must not stop the work.
    pub fn logger(&self) -> Logger {
        let level = match self.log_level {
            Level::Error => slog::Level::Error,
            Level::Warn => slog::Level::Warning,
            Level::Info => slog::Level::Info,
            Level::Debug => slog::Level::Debug,
        };
        match self.format {
            Format::Text => Logger::root(Text.filter_level(level).ignore_res(), slog::o!()),
            Format::Json => {
                let json = slog_json::Json::new(io::LineWriter::new(io::stderr())).add_key_value(slog::o!(
                    "msg" => FnValue(|record: &Record| record.msg().to_string()),
                    "level" => FnValue(|record: &Record| level_name(record.level())),
                    "time" => FnValue(|_: &Record| now()),
                ));
                Logger::root(Mutex::new(json.build()).filter_level(level).ignore_res(), slog::o!())
            }
        }
    }
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

fn level_name(level: slog::Level) -> &'static str {
    match level {
        slog::Level::Critical | slog::Level::Error => "error",
        slog::Level::Warning => "warn",
        slog::Level::Info => "info",
        slog::Level::Debug | slog::Level::Trace => "debug",
    }
}

/// Writes each record as one line, whatever a plugin or a user's name puts in it.
struct Text;

impl Drain for Text {
    type Ok = ();
    type Err = io::Error;

    fn log(&self, record: &Record, context: &OwnedKVList) -> io::Result<()> {
        let mut line = Line(format!("{} {}: {}", now(), level_name(record.level()), record.msg()));
        (record.kv(), context).serialize(record, &mut line)?;
        io::stderr().write_all((terminal::line(&line.0) + "\n").as_bytes())
    }
}

struct Line(String);

impl slog::Serializer for Line {
    fn emit_arguments(&mut self, key: slog::Key, value: &fmt::Arguments) -> slog::Result {
        Ok(write!(self.0, ", {key}: {value}")?)
    }
}
