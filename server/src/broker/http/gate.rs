//! What every request must have: the login, and a version of the API.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::Refusal;
use super::request::header;
use crate::explain::{Failure, Result};

const REQUEST_IDENTITY: &str = "x-broker-api-request-identity";

/// A digest, so that a comparison shows not even the length.
pub struct Login([u8; 32]);

impl Login {
    pub fn new(user: &str, password: &str) -> Result<Self> {
        if user.contains(':') || format!("{user}{password}").contains(char::is_control) {
            let fault = "SECURITY_USER_NAME has a colon, or it or SECURITY_USER_PASSWORD has a line break";
            return Err(Failure::new(format!(
                "{fault}\nnext: remove it, since basic authentication allows none"
            )));
        }
        Ok(Self(Sha256::digest(format!("{user}:{password}")).into()))
    }

    fn is_in(&self, headers: &HeaderMap) -> bool {
        let (scheme, given) = header(headers, AUTHORIZATION.as_str()).split_once(' ').unwrap_or_default();
        let given = Sha256::digest(BASE64_STANDARD.decode(given.trim()).unwrap_or_default());
        verify_slices_are_equal(&given, &self.0).is_ok() && scheme.eq_ignore_ascii_case("basic")
    }
}

pub async fn admit(State(login): State<Arc<Login>>, request: Request, next: Next) -> Response {
    let identity = request.headers().get(REQUEST_IDENTITY).cloned();
    let version = header(request.headers(), "x-broker-api-version");
    let mut response = if !login.is_in(request.headers()) {
        let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "the user or the password is missing or wrong");
        ([(WWW_AUTHENTICATE, r#"Basic realm="cctld""#)], refusal).into_response()
    } else if version.strip_prefix("2.").is_none_or(|minor| minor.parse::<u16>().is_err()) {
        let status =
            if version.is_empty() { StatusCode::BAD_REQUEST } else { StatusCode::PRECONDITION_FAILED };
        Refusal::new(status, "send X-Broker-API-Version: 2.17, or another of version 2").into_response()
    } else {
        next.run(request).await
    };
    identity.into_iter().for_each(|identity| drop(response.headers_mut().insert(REQUEST_IDENTITY, identity)));
    response
}
