//! Accepts connections, up to a limit, and lets them finish at the end.

use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rustix::net::sockopt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use slog::Logger;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

const MAX_HEAD: usize = 64 << 10;
/// Open files that are left for the store and the plugins.
const SPARE_FILES: u64 = 64;
/// How long to wait when the system cannot give us a connection.
const BACK_OFF: Duration = Duration::from_millis(100);

/// Raises the limit on open files as far as `wanted` connections need, and gives the number that fit.
pub fn make_room(wanted: u32, log: &Logger) -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let needed = u64::from(wanted) + SPARE_FILES;
    if current.is_some_and(|current| current < needed) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(needed.min(maximum.unwrap_or(needed))), maximum },
        );
    }
    let files = getrlimit(Resource::Nofile).current.unwrap_or(needed).min(needed);
    let room = files.saturating_sub(SPARE_FILES).max(1);
    if files < needed {
        slog::warn!(log, "the limit on open files (ulimit -n) leaves room for only {room} connections");
    }
    room as usize
}

/// Serves `routes` until `stop`, and gives the connections that are still open. A request's head has `timeout` to
/// arrive, counted from the last answer.
pub async fn accept(
    listener: TcpListener,
    routes: Router,
    most: usize,
    timeout: Duration,
    stop: impl Future<Output = ()>,
    log: &Logger,
) -> GracefulShutdown {
    let (open, places, mut stop) = (GracefulShutdown::new(), Arc::new(Semaphore::new(most)), pin!(stop));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(timeout)
        .max_buf_size(MAX_HEAD)
        .title_case_headers(true);
    loop {
        let stream = tokio::select! {
            () = &mut stop => return open,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    slog::warn!(log, "cannot accept a connection: {error}");
                    tokio::time::sleep(BACK_OFF).await;
                    continue;
                }
            },
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            turn_away(stream, most);
            continue;
        };
        let _ = stream.set_nodelay(true);
        // Frees the place of a peer that has vanished or stopped reading.
        #[cfg(target_os = "linux")]
        let _ = sockopt::set_tcp_user_timeout(&stream, timeout.as_millis().try_into().unwrap_or(0));
        let _ = sockopt::set_socket_keepalive(&stream, true);
        let service = TowerToHyperService::new(routes.clone());
        let connection = open.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            let _ = connection.await;
            drop(place);
        });
    }
}

/// Answers without waiting for the request, as there is no room to keep the connection meanwhile.
fn turn_away(stream: TcpStream, most: usize) {
    let body = format!(r#"{{"error":"the limit of {most} connections is reached"}}"#);
    let answer = format!(
        "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let _ = stream.into_std().and_then(|mut stream| stream.write_all(answer.as_bytes()));
}
