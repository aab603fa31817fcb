//! Writes the frozen types with the mildest of changes: one more field at the end of `Node`.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=src/data.rs");
    let frozen = fs::read_to_string("src/data.rs").unwrap();
    let changed = frozen.replace("pub demand: Demand,", "pub demand: Demand, pub rank: u32,");
    fs::write(env::var("OUT_DIR").unwrap() + "/data.rs", changed).unwrap();
}
