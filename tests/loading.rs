//! Opening libraries, and `allot plugin list`.

use serde_json::{Value, json};

use crate::libraries::{bytes, file_name};
use crate::sandbox::{Run, Sandbox};

/// A sandbox whose `etc/a.toml` has `settings` and names a folder that holds `library`.
fn with_library(library: &[u8], settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("etc/a.toml", format!("[plugins]\npath = [\"lib\"]\n{settings}")).write(&mine(), library);
    sandbox
}

fn mine() -> String {
    format!("etc/lib/{}", file_name("mine"))
}

fn list(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["plugin", "list", "--config", "etc/a.toml"], flags].concat())
}

fn named<'a>(plugins: &'a Value, name: &str) -> &'a Value {
    plugins.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).unwrap()
}

#[track_caller]
fn assert_refused(library: &[u8], cause: &[&str]) {
    let message =
        list(&with_library(library, ""), &[]).refused(&[&["etc/a.toml:2: ", &mine()], cause].concat());
    assert!(message.lines().count() == 1 && message.len() < 400, "{message}");
}

#[test]
fn stock_plugins_need_no_files() {
    let plugins = Sandbox::new().run(&["plugin", "list", "--json"]).json();
    for (name, kind) in [
        ("decay", "sorter"),
        ("drf", "sorter"),
        ("fifo", "sorter"),
        ("quota", "sorter"),
        ("random", "sorter"),
        ("role-tree", "role-tracker"),
        ("standard-validator", "validator"),
    ] {
        let plugin = named(&plugins, name);
        assert_eq!([&plugin["kind"], &plugin["origin"]], [kind, "stock"]);
    }
    assert_eq!(named(&plugins, "drf")["options"][0]["name"], "exclude");
}

#[test]
fn path_library_wins_over_stock() {
    let sandbox = with_library(&bytes("own-drf"), "");
    sandbox
        .write("etc/lib/README.md", "not a library")
        .write(&format!("etc/lib/._{}", file_name("mine")), "");
    let plugins = list(&sandbox, &["--json"]).json();
    let drf = named(&plugins, "drf");
    assert_eq!([&drf["origin"], &drf["version"]], [&mine(), "7.8.9"]);
    assert_eq!(named(&plugins, "fifo")["origin"], "stock");
}

#[test]
fn list_shows_a_plugins_words_as_text() {
    let table = list(&with_library(&bytes("own-drf"), ""), &[]).output();
    for part in ["7.8.9", &mine(), "greeting: what to log", r"\u{1b}[31m"] {
        assert!(table.contains(part), "{table}");
    }
}

#[test]
fn two_path_libraries_cannot_share_a_name() {
    let sandbox = with_library(&bytes("own-drf"), "");
    let other = format!("etc/lib/{}", file_name("other"));
    sandbox.write(&other, bytes("own-drf"));
    list(&sandbox, &[]).refused(&["etc/a.toml:2: two plugins are named \"drf\"", &mine(), &other]);
}

#[test]
fn library_that_is_named_twice_is_opened_once() {
    let sandbox = with_library(&bytes("own-drf"), "");
    sandbox.write("etc/a.toml", format!("plugins.path = ['lib', './lib/', '../{}']", mine()));
    assert_eq!(named(&list(&sandbox, &["--json"]).json(), "drf")["version"], "7.8.9");
}

#[test]
fn missing_library_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("etc/a.toml", "[plugins]\npath = [\n  '.',\n  'lib/gone.so',\n]");
    list(&sandbox, &[]).refused(&["etc/a.toml:4: cannot read the plugin path etc/lib/gone.so"]);
}

#[test]
fn empty_text_and_foreign_libraries_are_refused() {
    assert_refused(b"", &["the file is empty"]);
    assert_refused(b"INPUT(libother.so.1) /* a linker script */\n", &["not a shared library"]);
    assert_refused(&bytes("foreign"), &["not an allot plugin"]);
}

#[test]
fn library_cut_short_anywhere_is_refused() {
    let whole = bytes("own-drf");
    for length in (20..whole.len()).step_by(whole.len() / 16).chain([64, 4096, whole.len() - 1]) {
        assert_refused(&whole[..length], &["truncated"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn library_for_another_processor_is_refused() {
    let mut library = bytes("own-drf");
    // ELF's e_machine, set to EM_S390.
    library[18..20].copy_from_slice(&22u16.to_ne_bytes());
    assert_refused(&library, &["built for S390x"]);
}

#[test]
fn another_major_version_is_refused_with_both_versions() {
    assert_refused(&bytes("next-major"), &["allocator-api 2.3.0", "host has 1."]);
}

#[test]
fn another_layout_is_refused_in_one_line() {
    assert_refused(&bytes("other-layout"), &["its interface is not", "mismatched"]);
}

#[test]
fn panic_in_a_constructor_refuses_the_config() {
    let sandbox =
        with_library(&bytes("own-drf"), "[allocator]\nrole_sorter = { name = 'drf', panic = true }");
    list(&sandbox, &[]).refused(&["etc/a.toml:4: sorter \"drf\" cannot start: panicked", "as asked"]);
}

#[test]
fn plugins_write_to_the_hosts_log() {
    let settings = "allocator.role_sorter = { name = 'drf', greeting = \"two\\nlines\" }";
    let sandbox = with_library(&bytes("own-drf"), &format!("[variants.a]\n{settings}"));

    let log = list(&sandbox, &["--log-format", "json", "--log-level", "debug"]).stderr;
    let records: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let record = records.iter().find(|record| record["level"] == "info").unwrap();
    let time = record["time"].as_str().unwrap();
    assert_eq!(
        *record,
        json!({"time": time, "level": "info", "msg": "two\nlines", "plugin": "drf", "answer": "42"})
    );
    assert!(records.iter().any(|record| record["level"] == "debug" && record["origin"] == "stock"));

    let log = list(&sandbox, &[]).stderr;
    assert!(log.lines().next().unwrap().ends_with(r"info: two\nlines, answer: 42, plugin: drf"), "{log}");
    assert_eq!(list(&sandbox, &["--log-level", "warn"]).stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn reload_maps_only_what_changed() {
    let sandbox = Sandbox::new();
    let log = slog::Logger::root(slog::Discard, slog::o!());
    // Bytes past the end change nothing but the content. Their length tells these copies from other tests'.
    let reload = |padding: usize| {
        let library = [bytes("own-drf"), vec![0; padding]].concat();
        sandbox.write(&mine(), &library);
        allot_loader::Catalog::open(&[sandbox.path("etc/lib")], &log).unwrap();
        let open = std::fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
        let copies = open.filter(|fd| fd.read_link().is_ok_and(|to| to.to_string_lossy().contains("memfd:")));
        copies.filter(|fd| fd.metadata().is_ok_and(|copy| copy.len() == library.len() as u64)).count()
    };
    assert_eq!([reload(1), reload(1), reload(2), reload(1)], [1; 4]);
}

#[test]
fn a_path_names_a_plugin_in_the_config_and_on_the_command_line() {
    let (sandbox, file) = (Sandbox::new(), file_name("mine"));
    sandbox
        .write(&mine(), bytes("own-drf"))
        .write("etc/a.toml", format!("allocator.role_sorter = 'lib/{file}'"));
    let names = |args: &[&str]| {
        let report = sandbox.run(&[&["compare", "--json"], args].concat()).json();
        let arms = report["variants"].as_array().unwrap().iter();
        arms.map(|arm| (arm["name"].as_str().unwrap().to_owned(), arm["mean_wait_s"].clone()))
            .collect::<Vec<_>>()
    };
    let by_flag = names(&["--sorter", &mine(), "--sorter", "drf"]);
    assert_eq!((&*by_flag[0].0, &*by_flag[1].0), ("drf", "drf-2"));
    assert_ne!(by_flag[0].1, by_flag[1].1);
    assert_eq!(names(&["--config", "etc/a.toml"])[0], by_flag[0]);
}

#[test]
fn a_path_to_no_such_plugin_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("sorter.so", bytes("own-drf")).write("text.so", "text");
    sandbox.run(&["compare", "--sorter", "./gone.so"]).refused(&["cannot load ./gone.so"]);
    sandbox.run(&["compare", "--sorter", "text.so"]).refused(&["text.so", "not a shared library"]);
    sandbox.write("a.toml", "[allocator]\nvalidators = ['sorter.so']");
    sandbox.run(&["compare", "--config", "a.toml"]).refused(&["a.toml:2", "is a sorter, not a validator"]);
}
