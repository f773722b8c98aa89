//! Tests of the library, through its public API. One binary, since linking is slow.

mod approvals;
mod arguments;
mod config;
mod confinement;
mod defining;
mod edit;
mod edit_properties;
mod fixture;
mod folders;
mod mounts;
mod patch;
mod policy;
mod read;
mod scheduling;
mod search;
mod visibility;
