//! Reading the config.

use allot_config::{Config, PluginChoice};
use allot_engine::{Blocked, Fit};

use crate::sandbox::{Run, Sandbox};

fn check(config: impl AsRef<[u8]>) -> Run {
    Sandbox::new().write("a.toml", config).run(&["plugin", "list", "--config", "a.toml"])
}

/// Each case is a config, then `=>` and the start of its message after the file's name.
#[test]
fn wrong_config_gets_its_line_and_cause() {
    for case in include_str!("wrong-configs.txt").split("\n\n") {
        let (config, message) = case.split_once("=> ").unwrap();
        let run = check(config);
        let expected = format!("error: a.toml:{}", message.trim_end());
        assert!(run.status == Some(1) && run.stderr.starts_with(&expected), "{case}\n{run:?}");
    }
}

#[test]
fn config_saved_on_windows_reads_the_same() {
    let text = "\u{feff}[roles.\"équipe\"]\r\n\r\nwieght = 2\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        check(bytes).refused(&["a.toml:3: roles.équipe: unknown key"]);
    }
    check(b"\n[roles.'\xe9quipe']").refused(&["a.toml:2: this is not UTF-8"]);
}

#[test]
fn config_past_its_limits_is_refused() {
    let variants: String = (0..5000).map(|n| format!("[variants.v{n}]\n")).collect();
    check(variants).refused(&["a.toml: the config is larger than 32 MiB"]);
    check(format!("a = {}", "[".repeat(100_000))).refused(&["a.toml:1: "]);
}

#[test]
fn variant_merges_sections_and_replaces_values() {
    let text = r#"
        allocator.role_sorter = { name = "drf", exclude = ["gpus"] }
        placement = { blocked = "wait", fit = "first" }
        roles.eng = { weight = 2, limits = { cpus = 4, mem = "1GiB" } }
        agents = [{ name = "a", resources = "cpus:1" }, { name = "b", resources = "cpus:1" }]
        workload.path = "jobs.csv"

        [variants.z]
        allocator.role_sorter = { name = "fifo" }
        placement.fit = "spread"
        roles.eng.limits = { cpus = 8 }
        roles.ops.weight = 3
        agents = [{ name = "c", count = 2, resources = "cpus:2" }]

        [variants.a]
        [variants.m]
    "#;
    let config = Config::parse(text, "etc/a.toml").unwrap();
    let [(z, changed), (a, same), (m, _)] = &config.variants[..] else { panic!() };
    assert_eq!([z, a, m], ["z", "a", "m"]);
    assert_eq!(
        (&same.role_sorter, &same.roles, &same.agents),
        (&config.role_sorter, &config.roles, &config.agents)
    );

    assert_eq!(changed.role_sorter, PluginChoice::named("fifo"));
    assert_eq!((changed.settings.blocked, changed.settings.fit), (Blocked::Wait, Fit::Spread));
    let [eng, ops] = &changed.roles[..] else { panic!() };
    assert_eq!(
        (eng.weight, ops.weight, &eng.quota.limits),
        (Some(2.0), Some(3.0), &"cpus:8".parse().unwrap())
    );
    assert_eq!(changed.agents.iter().flat_map(|group| group.names()).collect::<Vec<_>>(), ["c-1", "c-2"]);
    assert_eq!(changed.workload.path, Some("etc/jobs.csv".into()));
}

#[test]
fn file_is_not_blamed_for_a_front_ends_choice() {
    let mut config = Config::parse("allocator.role_sorter = 'drf'", "a.toml").unwrap();
    config.role_sorter = PluginChoice::named("dfr");
    let catalog = config.catalog(&slog::Logger::root(slog::Discard, slog::o!())).unwrap();
    assert!(config.policy(&catalog).unwrap_err().to_string().starts_with("no sorter named \"dfr\""));
}

#[test]
fn reference_shows_the_true_defaults() {
    let reference = include_str!("../docs/config.md");
    let mut examples = reference.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (shown, usual) = (Config::parse(examples.next().unwrap(), "a.toml").unwrap(), Config::default());
    assert_eq!(shown.settings, usual.settings);
    let plugins =
        |c: Config| (c.role_sorter, c.framework_sorter, c.fallback_sorter, c.role_tracker, c.validators);
    assert_eq!(plugins(shown), plugins(usual));
    for example in examples {
        check(example).output();
    }
}
