//! Tests of the `haft` binary. One binary, since linking is slow.

mod backpressure;
mod command_line;
mod elicitation;
mod fixture;
mod gateway;
mod guest;
mod history;
#[path = "../../../haft/tests/suite/http_server.rs"]
mod http_server;
mod kills;
mod manual;
#[path = "../../../haft/tests/suite/mcp_script.rs"]
mod mcp_script;
#[path = "../../../haft/tests/suite/model_server.rs"]
mod model_server;
mod pipelines;
mod run;
mod sandbox;
mod server;
mod service;
mod snapshots;
mod telemetry;
mod terminal;
mod tool_names;
mod web;
