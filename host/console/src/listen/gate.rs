//! What every request passes before its route, and every refusal after it.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use slog::Logger;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::access::Access;
use crate::{Failure, Result};

const MAX_BODY: usize = 16 << 20;
/// Bodies that are larger than this take turns, which bounds the memory that they hold between them.
const SMALL_BODY: usize = 64 << 10;
const LARGE_BODIES: usize = 4;

struct Gate {
    access: Arc<Access>,
    timeout: Duration,
    turns: Semaphore,
    log: Logger,
}

/// Puts the gate before `routes`. A body has `timeout` to arrive.
pub fn guard(routes: Router, access: Arc<Access>, timeout: Duration, log: Logger) -> Router {
    let routes = routes
        .fallback(async |uri: Uri| Failure::unknown("route", uri.path()))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
        })
        .layer(DefaultBodyLimit::disable());
    let gate = Arc::new(Gate { access, timeout, turns: Semaphore::new(LARGE_BODIES), log });
    // A router's own layers run after it has matched the path, which is too late to rewrite it.
    Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(gate, answer))
}

async fn answer(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let has_body = !request.body().is_end_stream();
    let mut response = match pass(&gate, request, next).await {
        Ok(response) => with_cause(response).await,
        // An unread body ends the connection, and a client that is not told would send its next call there.
        Err(refusal) if has_body => ([(header::CONNECTION, "close")], refusal).into_response(),
        Err(refusal) => refusal.into_response(),
    };
    slog::debug!(gate.log, "{method} {}", uri.path(); "status" => response.status().as_u16());
    if response.status() == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Basic realm="allot", charset="UTF-8""#);
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn pass(gate: &Gate, request: Request, next: Next) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    head.uri = canonical(&head.uri).unwrap_or(head.uri);
    gate.access.admit(&mut head)?;
    let late =
        |_| Failure::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {:?}", gate.timeout));
    let (body, _turn) = tokio::time::timeout(gate.timeout, read(body, &gate.turns)).await.map_err(late)??;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

/// Without a leading `/master` or a trailing slash, if it has either.
fn canonical(uri: &Uri) -> Option<Uri> {
    let path = uri.path();
    let short = path.strip_prefix("/master").filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let short = short.unwrap_or(path);
    let short = Some(short.strip_suffix('/').unwrap_or(short)).filter(|it| !it.is_empty()).unwrap_or("/");
    (short != path).then(|| format!("{short}?{}", uri.query().unwrap_or_default()).parse().ok())?
}

/// The whole body, and its turn if it is large.
async fn read(mut body: Body, turns: &Semaphore) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>)> {
    let (mut bytes, mut turn) = (Vec::new(), None);
    while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= MAX_BODY as u64 {
        let Some(frame) = body.frame().await else { return Ok((bytes, turn)) };
        let frame = frame.map_err(|error| Failure::invalid(format!("cannot read the body: {error}")))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > SMALL_BODY && turn.is_none() {
            turn = turns.acquire().await.ok();
        }
    }
    Err(Failure::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than {} MiB", MAX_BODY >> 20),
    ))
}

/// Gives the refusals of axum's extractors, which are plain text, the form of all others.
async fn with_cause(response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_json = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let status = match response.status() {
        status if is_json || status.as_u16() < 400 => return response,
        StatusCode::UNPROCESSABLE_ENTITY => StatusCode::BAD_REQUEST,
        status => status,
    };
    let text = axum::body::to_bytes(response.into_body(), MAX_BODY).await.unwrap_or_default();
    let cause = if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into() };
    Failure::new(status, cause).into_response()
}
