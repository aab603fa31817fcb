//! Mesos's operator API.

/// Its routes.
pub fn routes() -> axum::Router<crate::Desk> {
    axum::Router::new()
}
