//! Chooses the protocol of each request from the type of the layer.

use core::fmt;

use crate::driver::protocol::{AnyRequest, Protocol};

/// The protocol in a layer's type. It makes the `Protocol` value for each request.
pub trait ForRequests<Request, Response, E> {
    type Error: fmt::Display;
    type Protocol: Protocol<Response>;

    fn convert(error: E) -> Self::Error;

    fn protocol_for(request: &Request, hides_redirects: bool) -> Self::Protocol;
}

impl<Request, Response, E: fmt::Display> ForRequests<Request, Response, E> for AnyRequest {
    type Error = E;
    type Protocol = Self;

    fn convert(error: E) -> E {
        error
    }

    fn protocol_for(_: &Request, _: bool) -> Self {
        Self
    }
}
