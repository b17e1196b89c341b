//! The health checks and the metrics, over HTTP.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::metrics::Metrics;
use crate::explain::{Failure, Result};

/// Serves in the background.
pub async fn serve(address: SocketAddr, metrics: Arc<Metrics>) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await.map_err(|error| {
        Failure::new(format!("cannot listen on {address}: {error}\nnext: name another address with --listen"))
    })?;
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(figures));
    tokio::spawn(axum::serve(listener, routes.with_state(metrics)).into_future());
    Ok(())
}

/// One that waits to lead is ready too, or a Deployment could never replace its leader.
async fn ready(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    match metrics.connected.get() {
        0 => (StatusCode::SERVICE_UNAVAILABLE, "the Lease cannot be reached\n"),
        _ => (StatusCode::OK, "ok\n"),
    }
}

async fn figures(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics.text())
}
