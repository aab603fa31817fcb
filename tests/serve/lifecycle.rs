//! How the service starts and stops.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::Server;
use super::routes::{CLUSTER, subscribe};
use crate::sandbox::Sandbox;

#[test]
fn with_no_flags_it_is_an_example_that_keeps_nothing_and_says_so() {
    let server = Server::with_flags(Sandbox::new(), &[]);
    assert!(server.log().contains("example cluster") && server.log().contains("nothing is kept"));
    for path in ["/slaves", "/slaves/", "/master/slaves", "/master/slaves/?a=b"] {
        assert_eq!(server.get(path).1["slaves"].as_array().unwrap().len(), 3, "{path}");
    }
}

#[test]
fn the_example_never_replaces_a_stored_cluster() {
    let mut first = Server::start(CLUSTER);
    first.kill();
    let data = first.sandbox.path("data");
    let server = Server::with_flags(Sandbox::new(), &["--data-dir", data.to_str().unwrap()]);
    assert_eq!(["n1", "node-1"].map(|name| server.get(&format!("/v1/agents/{name}")).0), [200, 404]);
}

#[test]
fn flags_win_over_the_config() {
    let server = Server::start("[serve]\nlisten = 'no address'\ndata_dir = 'other'");
    assert!(server.sandbox.path("data").exists() && !server.sandbox.path("other").exists());
}

#[test]
fn an_address_that_cannot_be_had_is_refused_before_the_store_is_made() {
    let (server, sandbox) = (Server::start(""), Sandbox::new());
    for (address, cause) in
        [(server.url.trim_start_matches("http://"), "in use"), ("5050", "a host and a port")]
    {
        sandbox.run(&["serve", "--listen", address, "--data-dir", "data"]).refused(&[address, cause]);
    }
    assert!(!sandbox.path("data").exists());
}

#[test]
fn sigterm_ends_streams_cleanly_and_waits_for_no_stalled_client() {
    let mut server = Server::start(CLUSTER);
    let mut stalled = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stalled.write_all(b"PUT /weights HTTP/1.1\r\nContent-Length: 9\r\n\r\n[").unwrap();
    let mut call = subscribe("eng");
    call["subscribe"]["framework_info"]["failover_timeout"] = json!(0);
    let mut stream = server.open("POST", "/api/v1/scheduler", call.to_string()).unwrap();
    assert_eq!(server.stop(), Some(0));
    assert!(stream.body_mut().read_to_string().unwrap().contains("SUBSCRIBED"));
    server.restart();
    assert_eq!(server.get("/frameworks").1["frameworks"][0]["name"], "f");
}
