//! Embeds the crates that `allot plugin new` copies out, since an installed binary has no checkout to point to.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CRATES: [&str; 3] = ["allocator-api", "host/engine", "host/testkit"];

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut inputs = ["LICENSE-APACHE", "LICENSE-MIT", "allocator-api/README.md"].map(String::from).to_vec();
    inputs.extend(CRATES.iter().flat_map(|name| [format!("{name}/Cargo.toml"), format!("{name}/src")]));
    let mut files = Vec::new();
    for input in inputs {
        println!("cargo::rerun-if-changed=../{input}");
        list(&root, input, &mut files)?;
    }
    files.sort();
    let includes: String =
        files.iter().map(|file| format!("({file:?}, include_str!({:?})),\n", root.join(file))).collect();

    println!("cargo::rerun-if-changed=../Cargo.toml");
    let workspace = workspace(&fs::read_to_string(root.join("Cargo.toml"))?);
    Ok(fs::write(out.join("vendor.rs"), format!("&[(\"Cargo.toml\", {workspace:?}),\n{includes}]"))?)
}

/// Adds the files at or under `path`, except hidden ones such as an editor's.
fn list(root: &Path, path: String, files: &mut Vec<String>) -> io::Result<()> {
    if !root.join(&path).is_dir() {
        files.push(path);
        return Ok(());
    }
    for entry in fs::read_dir(root.join(&path))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            list(root, format!("{path}/{name}"), files)?;
        }
    }
    Ok(())
}

/// A workspace of [`CRATES`] alone, with the tables of `manifest` that they inherit from.
fn workspace(manifest: &str) -> String {
    let mut text = format!("[workspace]\nresolver = \"3\"\nmembers = {CRATES:?}\n\n");
    let mut inherited = false;
    for line in manifest.lines() {
        if line.starts_with('[') {
            inherited = line.starts_with("[workspace.");
        }
        let left_behind = line.contains("path = ") && !CRATES.iter().any(|name| line.contains(name));
        if inherited && !left_behind {
            text.extend([line, "\n"]);
        }
    }
    text
}
