//! The same binary and script, under configs that differ only in their plugins.

use serde_json::{Value, json};

use crate::libraries::{bytes, file_name};
use crate::sandbox::Sandbox;

/// `a` gets the first agent's gpu and `b` the second's cpus; a third agent then goes to whoever is first.
const SCRIPT: &str = r#"{"op":"add_agent","agent":"gpu","resources":"cpus:1;gpus:1"}
{"op":"add_framework","framework":"fa","roles":["a"]}
{"op":"allocate"}
{"op":"add_agent","agent":"cpu","resources":"cpus(b):4"}
{"op":"add_framework","framework":"fb","roles":["b"]}
{"op":"allocate"}
{"op":"add_agent","agent":"last","resources":"cpus:1"}
{"op":"allocate"}
"#;

fn last_offer(config: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", config).write("script", SCRIPT);
    sandbox.write(&format!("lib/{}", file_name("mine")), bytes("own-drf"));
    let output = sandbox.run(&["replay", "--config", "a.toml", "script"]).output();
    serde_json::from_str::<Value>(output.lines().last().unwrap()).unwrap()["offers"][0].take()
}

#[test]
fn changing_only_the_toml_gives_another_policy() {
    assert_eq!(last_offer("")["role"], "b");
    assert_eq!(last_offer("allocator.role_sorter = { name = 'drf', exclude = ['gpus'] }")["role"], "a");
    assert_eq!(last_offer("plugins.path = ['lib']")["role"], "a");
}

#[test]
fn roles_in_the_toml_reach_the_engine() {
    assert_eq!(last_offer("roles.a.weight = 2")["role"], "a");
    let left_by_b = last_offer("roles.b.limits = 'cpus:4.25'");
    assert_eq!([&left_by_b["role"], &left_by_b["resources"]], [&json!("a"), &json!({"cpus": 0.75})]);
}
