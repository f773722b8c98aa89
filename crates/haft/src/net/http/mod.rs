//! One exchange with one server, at addresses that the caller has checked.
//!
//! Nothing here consults the policy. [`Cx::send`](crate::Cx::send) does that between the steps.

mod browsing;
mod coding;
mod connections;
mod cookies;
mod credentials;
mod method;
mod request;
mod response;
mod route;
mod spelling;
mod tunnel;

pub(crate) use self::{
    browsing::{Browsing, Fetched, Origin, PageKey},
    cookies::Cookies,
    credentials::Credentials,
    request::Purpose,
    route::Route,
    spelling::parse_url,
};
pub use self::{method::Method, request::Request, response::Response};
