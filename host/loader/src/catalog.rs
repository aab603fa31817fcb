//! The plugins that a config can name, and factories for them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::{fs, io};

use allocator_api::Setup;
use allocator_api::abi::{Constructor, Outcome, SorterObject, TrackerObject, ValidatorObject};
use allot_engine::Factory;
use slog::Logger;

use crate::{Defect, Error, Hint, Kind, MAX_LIBRARY_BYTES, Options, Origin, PluginInfo, STOCK, library};

/// The stock plugins and those of some folders, by name.
pub struct Catalog {
    entries: BTreeMap<String, Entry>,
    log: Logger,
}

struct Entry {
    info: PluginInfo,
    constructor: Constructor,
}

impl Catalog {
    /// Opens the stock libraries and every library in `folders`, whose plugins replace stock ones of the same name.
    ///
    /// A library's own path may stand for a folder. The plugins will write to `log`.
    pub fn open(folders: &[PathBuf], log: &Logger) -> Result<Self, Error> {
        let mut catalog = Self { entries: BTreeMap::new(), log: log.clone() };
        for &bytes in STOCK {
            catalog.add(Origin::Stock, Ok(bytes.into()))?;
        }
        let mut seen = HashSet::new();
        for folder in folders {
            for path in libraries(folder).map_err(|cause| Error::Folder { path: folder.clone(), cause })? {
                if path.canonicalize().map_or(true, |real| seen.insert(real)) {
                    catalog.add(Origin::File(path.clone()), read(&path))?;
                }
            }
        }
        Ok(catalog)
    }

    /// Every plugin, by name.
    pub fn plugins(&self) -> impl Iterator<Item = &PluginInfo> {
        self.entries.values().map(|entry| &entry.info)
    }

    /// A factory for the sorter `name`. It has built one instance, so the plugin accepts these options.
    pub fn sorter(&self, name: &str, options: &Options) -> Result<Factory<SorterObject>, Error> {
        match self.entries.get(name) {
            Some(Entry { info, constructor: Constructor::Sorter(new) }) => self.factory(info, *new, options),
            _ => Err(self.missing(Kind::Sorter, name)),
        }
    }

    /// As [`sorter`](Self::sorter), for a role tracker.
    pub fn role_tracker(&self, name: &str, options: &Options) -> Result<Factory<TrackerObject>, Error> {
        match self.entries.get(name) {
            Some(Entry { info, constructor: Constructor::RoleTracker(new) }) => {
                self.factory(info, *new, options)
            }
            _ => Err(self.missing(Kind::RoleTracker, name)),
        }
    }

    /// As [`sorter`](Self::sorter), for a validator.
    pub fn validator(&self, name: &str, options: &Options) -> Result<Factory<ValidatorObject>, Error> {
        match self.entries.get(name) {
            Some(Entry { info, constructor: Constructor::Validator(new) }) => {
                self.factory(info, *new, options)
            }
            _ => Err(self.missing(Kind::Validator, name)),
        }
    }

    fn add(&mut self, origin: Origin, bytes: Result<Cow<'static, [u8]>, Defect>) -> Result<(), Error> {
        let refuse = |defect| Error::Library { origin: origin.clone(), defect };
        for descriptor in bytes.and_then(library::open).map_err(refuse)? {
            let info = PluginInfo::new(&descriptor, origin.clone());
            let name = info.name.clone();
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
                return Err(refuse(Defect::BadName(name)));
            }
            slog::debug!(self.log, "found a plugin"; "origin" => %origin, "plugin" => &name);
            let entry = Entry { info, constructor: descriptor.constructor };
            if let Some(first) = self.entries.insert(name.clone(), entry).map(|entry| entry.info.origin)
                && (first != Origin::Stock || origin == Origin::Stock)
            {
                return Err(Error::Duplicate { name, first, second: origin });
            }
        }
        Ok(())
    }

    fn factory<T: 'static>(
        &self,
        info: &PluginInfo,
        new: extern "C" fn(&Setup) -> Outcome<T>,
        options: &Options,
    ) -> Result<Factory<T>, Error> {
        let (kind, name) = (info.kind, info.name.clone());
        let known = || info.options.iter().map(|option| option.name.as_str());
        if let Some(option) = options.keys().find(|key| known().all(|known| known != *key)) {
            let hint = Hint::new(option, known());
            return Err(Error::UnknownOption { kind, name, option: option.clone(), hint });
        }
        let setup = Setup::new(options, self.log.new(slog::o!("plugin" => name.clone())));
        let factory = Factory::new(&name, move || new(&setup).into_result().map_err(String::from));
        factory.build().map_err(|reason| Error::Refused { kind, name, reason })?;
        Ok(factory)
    }

    fn missing(&self, kind: Kind, name: &str) -> Error {
        let of_kind = self.plugins().filter(|plugin| plugin.kind == kind);
        let hint = Hint::new(name, of_kind.map(|plugin| plugin.name.as_str()));
        match self.entries.get(name) {
            Some(other) => Error::WrongKind { name: name.into(), found: other.info.kind, wanted: kind, hint },
            None => Error::UnknownPlugin { kind, name: name.into(), hint },
        }
    }
}

/// The libraries in `folder`, by name. Hidden files are those that editors and half-done copies leave.
fn libraries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if folder.is_file() {
        return Ok(vec![folder.into()]);
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !hidden && entry.path().extension().is_some_and(|end| end.eq_ignore_ascii_case(DLL_EXTENSION)) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> Result<Cow<'static, [u8]>, Defect> {
    match fs::metadata(path)? {
        file if !file.is_file() => Err(Defect::NotALibrary),
        file if file.len() > MAX_LIBRARY_BYTES => Err(Defect::TooLarge),
        _ => Ok(fs::read(path)?.into()),
    }
}
