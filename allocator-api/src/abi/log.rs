//! Carries a plugin's `slog` records to the host's logger.

use std::fmt;
use std::panic::AssertUnwindSafe;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RBox, RSlice, RStr, RString, Tuple2};
use abi_stable::{StableAbi, sabi_trait};
use slog::{Drain, KV, Level, Logger, OwnedKVList, Record};

type Field = Tuple2<RStr<'static>, RString>;

#[sabi_trait]
pub trait LogAbi: Clone + Send + Sync {
    /// Levels are `slog`'s numbers, from 1 for critical to 6 for trace.
    #[sabi(last_prefix_field)]
    fn write(&self, level: u8, message: RStr<'_>, fields: RSlice<'_, Field>);
}

#[repr(transparent)]
#[derive(StableAbi)]
pub(crate) struct Log(LogAbi_TO<'static, RBox<()>>);

impl Log {
    /// The host's end.
    pub fn to(logger: Logger) -> Self {
        Self(LogAbi_TO::from_value(logger, TD_Opaque))
    }

    /// The plugin's end.
    pub fn logger(&self) -> Logger {
        Logger::root(Forward(AssertUnwindSafe(Self(self.0.clone()))), slog::o!())
    }
}

impl LogAbi for Logger {
    fn write(&self, level: u8, message: RStr<'_>, fields: RSlice<'_, Field>) {
        let fields = Fields(fields.to_vec());
        let level = Level::from_usize(level.into()).unwrap_or(Level::Info);
        let place = slog::RecordStatic { level, ..slog::record_static!(Level::Info, "") };
        Logger::log(self, &Record::new(&place, &format_args!("{message}"), slog::BorrowedKV(&fields)));
    }
}

struct Forward(AssertUnwindSafe<Log>);

impl Drain for Forward {
    type Ok = ();
    type Err = slog::Never;

    fn log(&self, record: &Record, context: &OwnedKVList) -> Result<(), slog::Never> {
        let mut fields = Fields(Vec::new());
        // A value that cannot be written is no reason to lose the message.
        let _ = (record.kv(), context).serialize(record, &mut fields);
        let message = record.msg().to_string();
        self.0.0.0.write(
            record.level().as_usize() as u8,
            message.as_str().into(),
            fields.0.as_slice().into(),
        );
        Ok(())
    }
}

struct Fields(Vec<Field>);

impl slog::Serializer for Fields {
    fn emit_arguments(&mut self, key: slog::Key, value: &fmt::Arguments) -> slog::Result {
        self.0.push(Tuple2(key.into(), value.to_string().into()));
        Ok(())
    }
}

impl KV for Fields {
    fn serialize(&self, _: &Record, serializer: &mut dyn slog::Serializer) -> slog::Result {
        self.0.iter().try_for_each(|field| serializer.emit_str(field.0.as_str(), &field.1))
    }
}
