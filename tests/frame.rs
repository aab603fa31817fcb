//! What all subcommands share: exit statuses, errors and closed pipes.

use crate::sandbox::Sandbox;

#[test]
fn wrong_usage_exits_with_2() {
    for args in [&[][..], &["plugin", "lst"], &["plugin", "list", "--log-level", "loud"]] {
        assert_eq!(Sandbox::new().run(args).status, Some(2), "{args:?}");
    }
}

#[test]
fn closed_output_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Sandbox::new().command(&["plugin", "list"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn fatal_error_is_a_record_of_a_json_log() {
    let run = Sandbox::new().run(&["--log-format", "json", "plugin", "list", "--config", "gone.toml"]);
    let record: serde_json::Value = serde_json::from_str(&run.refused(&[])).unwrap();
    assert_eq!(record["level"], "error");
    assert!(record["msg"].as_str().unwrap().starts_with("gone.toml: cannot read the config"));
}
