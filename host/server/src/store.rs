//! The records on disk: one SQLite file, with a table of JSON rows for each kind.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::records::Records;

/// The format that this release writes.
const VERSION: i32 = 1;
/// Marks the file as ours: `alot` in ASCII.
const APPLICATION_ID: i32 = 0x616c_6f74;
const FILE: &str = "allot.db";

/// Why the store cannot be used. It has been left as it was.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum StoreError {
    #[error("cannot use {}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
    #[error("{} is in use by another process", .0.display())]
    InUse(PathBuf),
    #[error("{} has format {found}, and this release reads up to {VERSION}; use a newer allot", path.display())]
    Newer { path: PathBuf, found: i32 },
    #[error("{} is damaged: {cause}; restore it from a backup", path.display())]
    Damaged { path: PathBuf, cause: String },
}

type Any = Box<dyn std::error::Error>;

/// Where records are kept.
#[derive(Default)]
pub struct Store {
    /// The database and the folder's lock. With none, nothing is kept.
    disk: Option<(Connection, File)>,
}

impl Store {
    /// Opens the store in `folder`, or makes one, and reads all of it.
    pub fn open(folder: &Path) -> Result<(Self, Records), StoreError> {
        let unusable = |cause: Any| StoreError::Unusable { path: folder.into(), cause: cause.to_string() };
        let lock =
            fs::create_dir_all(folder).and_then(|()| File::open(folder)).map_err(|e| unusable(e.into()))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse(folder.into()),
            TryLockError::Error(error) => unusable(error.into()),
        })?;
        let path = folder.join(FILE);
        if !path.exists() {
            create(&path, &lock).map_err(unusable)?;
        }
        let damaged = |cause: Any| StoreError::Damaged { path: path.clone(), cause: cause.to_string() };
        let connection = connect(&path).map_err(unusable)?;
        match version(&connection).map_err(damaged)? {
            VERSION => {}
            found => return Err(StoreError::Newer { path, found }),
        }
        let records = read(&connection).map_err(damaged)?;
        Ok((Self { disk: Some((connection, lock)) }, records))
    }

    /// Writes all changes in one transaction, which is on disk when this returns.
    pub(crate) fn commit(&mut self, records: &mut Records) -> Result<(), Any> {
        let mut changed: Vec<_> =
            records.tables().into_iter().filter(|(_, table)| table.has_changes()).collect();
        if let Some((connection, _)) = self.disk.as_mut().filter(|_| !changed.is_empty()) {
            let transaction = connection.transaction()?;
            for (name, table) in &changed {
                let mut put = transaction.prepare_cached(&format!("REPLACE INTO {name} VALUES (?1, ?2)"))?;
                let mut delete = transaction.prepare_cached(&format!("DELETE FROM {name} WHERE key = ?1"))?;
                for (key, row) in table.changes()? {
                    match row {
                        Some(row) => put.execute([key, row])?,
                        None => delete.execute([key])?,
                    };
                }
            }
            transaction.commit()?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        }
        changed.iter_mut().for_each(|(_, table)| table.committed());
        Ok(())
    }
}

/// The file gets its name only once it is whole, so one that is empty or foreign is never taken for new.
fn create(path: &Path, folder: &File) -> Result<(), Any> {
    let draft = path.with_extension("new");
    File::create(&draft)?;
    let connection = Connection::open(&draft)?;
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", VERSION)?;
    for (name, _) in Records::default().tables() {
        connection
            .execute(&format!("CREATE TABLE {name} (key TEXT PRIMARY KEY, row TEXT NOT NULL) STRICT"), [])?;
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.close().map_err(|(_, error)| error)?;
    fs::rename(draft, path)?;
    Ok(folder.sync_all()?)
}

fn connect(path: &Path) -> Result<Connection, Any> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Until the first commit, closing must not write to a store that may yet be refused.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

fn version(connection: &Connection) -> Result<i32, Any> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, version @ 1..) => Ok(version),
        _ => Err("it is not an allot store".into()),
    }
}

fn read(connection: &Connection) -> Result<Records, Any> {
    connection.pragma_update(None, "synchronous", "FULL")?;
    let verdict: String = connection.pragma_query_value(None, "integrity_check", |row| row.get(0))?;
    if verdict != "ok" {
        return Err(verdict.into());
    }
    let mut records = Records::default();
    for (name, table) in records.tables() {
        let mut select = connection.prepare(&format!("SELECT key, row FROM {name}"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let key = row.get_ref(0)?.as_str()?;
            table.load(key, row.get_ref(1)?.as_str()?).map_err(|error| format!("{name} {key}: {error}"))?;
        }
    }
    Ok(records)
}
