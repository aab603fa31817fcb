//! The file of principals. No message quotes from it, since a slip can put a secret anywhere.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use slog::Logger;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Failure, Result};

const MAX_BYTES: usize = 16 << 20;
/// A shorter secret gets a warning.
const SHORT: usize = 16;

/// A name and its rights.
#[derive(Debug, Default)]
pub struct Principal {
    pub name: String,
    pub operator: bool,
    /// Names of agents, or their beginnings followed by `*`.
    pub agents: Vec<String>,
    /// The roots of its subtrees.
    pub roles: Vec<String>,
}

/// By the digests of their secrets, so that the time of a look-up says nothing of how near a guess came.
pub struct Principals(HashMap<[u8; 32], Arc<Principal>>);

/// An offset in the file, and what is wrong there.
type Mistake = (usize, &'static str);

impl Principals {
    pub fn read(path: &Path, log: &Logger) -> Result<Self> {
        let (file, mut bytes) = (path.display(), Vec::new());
        let mode = File::open(path)
            .and_then(|open| (&open).take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).and(open.metadata()))
            .map(|metadata| metadata.permissions().mode())
            .map_err(|error| Failure::invalid(format!("{file}: cannot read the principals: {error}")))?;
        if bytes.len() > MAX_BYTES {
            return Err(Failure::invalid(format!("{file}: it is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(Failure::invalid(format!("{file}: this is not UTF-8 text; save the file as UTF-8")));
        }
        let mistake = |at: usize, cause: &str| {
            let line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
            Failure::invalid(format!("{file}:{line}: {cause}"))
        };
        let tables = DeTable::parse(&text)
            .map_err(|error| mistake(error.span().map_or(0, |span| span.start), error.message()))?;
        let (mut principals, mut short) = (HashMap::new(), 0);
        for (name, table) in tables.get_ref() {
            let (principal, secret) =
                parse(name.get_ref(), table).map_err(|(at, cause)| mistake(at, cause))?;
            short += usize::from(secret.len() < SHORT);
            if principals.insert(Sha256::digest(secret).into(), Arc::new(principal)).is_some() {
                return Err(mistake(name.span().start, "an earlier principal has the same secret"));
            }
        }
        if principals.is_empty() {
            return Err(mistake(0, "there is no principal, so nobody could call"));
        }
        if short > 0 {
            slog::warn!(log, "{file}: secrets under {SHORT} characters can be guessed, and it has {short}");
        }
        if mode & 0o006 != 0 {
            slog::warn!(log, "{file} is open to every user of this machine; chmod it to 600");
        }
        Ok(Self(principals))
    }

    /// Whose secret this is.
    pub fn find(&self, secret: &[u8]) -> Option<&Arc<Principal>> {
        self.0.get(&<[u8; 32]>::from(Sha256::digest(secret)))
    }
}

/// By hand, as serde's complaints quote values.
fn parse<'a>(name: &str, table: &'a Spanned<DeValue>) -> Result<(Principal, &'a str), Mistake> {
    let start = table.span().start;
    let table = table.get_ref().as_table().ok_or((start, "a principal is a table, such as [alice]"))?;
    if name.is_empty() || name.contains(':') {
        return Err((start, "a principal's name cannot be empty or have a colon"));
    }
    let (mut principal, mut secret) = (Principal { name: name.into(), ..Principal::default() }, None);
    for (key, value) in table {
        let (at, value) = (key.span().start, value.get_ref());
        match &**key.get_ref() {
            "secret" => {
                let fits_header =
                    |text: &&str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_graphic());
                let cause = "secret must be quoted text, in ASCII and without spaces";
                secret = Some(value.as_str().filter(fits_header).ok_or((at, cause))?);
            }
            "operator" => {
                principal.operator = value.as_bool().ok_or((at, "operator must be true or false"))?
            }
            "agents" => {
                let cause = r#"agents must be a list of names, with * only at the end, such as ["gpu-*"]"#;
                let valid = |name: &str| !name.strip_suffix('*').unwrap_or(name).contains('*');
                principal.agents = names(value, valid).ok_or((at, cause))?;
            }
            "roles" => {
                let cause = r#"roles must be a list such as ["eng/web"]; each stands for its whole subtree"#;
                let valid = |role: &str| role == "*" || role.split('/').all(|part| !matches!(part, "" | "*"));
                principal.roles = names(value, valid).ok_or((at, cause))?;
            }
            _ => return Err((at, "unknown key (available: secret, operator, agents, roles)")),
        }
    }
    Ok((principal, secret.ok_or((start, "this principal has no secret"))?))
}

fn names(list: &DeValue, valid: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let items = list.as_array()?.iter();
    items.map(|item| item.get_ref().as_str().filter(|name| valid(name)).map(String::from)).collect()
}
