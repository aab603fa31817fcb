//! Builds every crate under `plugins/` and embeds the libraries.
//!
//! `cargo run` builds no sibling crates and `cargo install` copies no libraries, so a nested cargo does it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    for input in ["plugins", "allocator-api/src", "allocator-api/Cargo.toml", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let nested = nested_target_dir(&out);
    let status = Command::new(env::var("CARGO")?)
        .current_dir(&root)
        .args(["build", "--release", "--locked", "--package", "allot-plugin-*", "--target", &target])
        .env("CARGO_TARGET_DIR", &nested)
        // Sharing the outer build's folder would mean waiting for its lock for ever.
        .env("CARGO_BUILD_BUILD_DIR", &nested)
        .env("CARGO_PROFILE_RELEASE_STRIP", "symbols")
        .env("CARGO_PROFILE_RELEASE_PANIC", "unwind")
        // Clippy's wrapper would have everything built again.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(io::stderr())
        .status()?;
    if !status.success() {
        return Err("the stock plugins did not build".into());
    }

    let (prefix, suffix) = match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        "windows" => ("", "dll"),
        "macos" => ("lib", "dylib"),
        _ => ("lib", "so"),
    };
    let mut includes = Vec::new();
    for entry in fs::read_dir(root.join("plugins"))? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").exists() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let file = format!("{prefix}allot_plugin_{}.{suffix}", name.replace('-', "_"));
            fs::copy(nested.join(&target).join("release").join(&file), out.join(&file))?;
            includes.push(format!("({name:?}, include_bytes!({file:?}))"));
        }
    }
    includes.sort();
    Ok(fs::write(out.join("stock.rs"), format!("&[{}]", includes.join(", ")))?)
}

/// A folder beside `debug` and `release`, so that check, clippy, test and release share one build of the plugins.
fn nested_target_dir(out: &Path) -> PathBuf {
    let build = out.ancestors().take(4).find(|folder| folder.ends_with("build"));
    build.and_then(|build| build.ancestors().nth(2)).unwrap_or(out).join("plugins")
}
