//! Export to OpenTelemetry, following its GenAI conventions for tool execution.

use std::{collections::HashMap, sync::Arc};

use opentelemetry::{
    Context, KeyValue,
    metrics::{Histogram, MeterProvider},
    propagation::TextMapPropagator,
    trace::{Span as _, SpanKind, Status, TraceContextExt, Tracer as _, TracerProvider},
};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::{
    Resource,
    metrics::SdkMeterProvider,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, Span},
};
use parking_lot::Mutex;

use crate::{Error, Event, Listener, Result, Stage, wording::clip};

/// The buckets, in seconds, that the conventions advise for durations.
const BUCKETS: [f64; 14] =
    [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92];

/// How many characters of a text go into an attribute.
const MAX_ATTRIBUTE: usize = 10_000;

/// A [`Listener`] that sends a span for each call, and the metric `gen_ai.execute_tool.duration`,
/// to a collector by OTLP over HTTP. Clones share one exporter.
///
/// The standard `OTEL_*` variables configure it. Arguments and results are left out unless
/// `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` is `true`.
#[derive(Clone)]
pub struct Telemetry(Arc<Exporter>);

opaque!(Telemetry);

struct Exporter {
    traces: SdkTracerProvider,
    metrics: SdkMeterProvider,
    tracer: SdkTracer,
    durations: Histogram<f64>,
    /// Whether spans carry arguments, results and the messages of errors.
    with_content: bool,
    /// The span of each call that has not ended, by the call's serial number.
    open: Mutex<HashMap<usize, Span>>,
}

impl Telemetry {
    /// Starts exporting in the background. It installs ring as the process's TLS provider, unless
    /// there is one already.
    pub fn from_env() -> Result<Telemetry> {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is a tenth of aws-lc to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let failed = |error| Error::invalid(format!("OpenTelemetry cannot be set up: {error}"));
        let spans = SpanExporter::builder().with_http().build().map_err(failed)?;
        let measures = MetricExporter::builder().with_http().build().map_err(failed)?;

        let mut resource = Resource::builder();
        let attributes = std::env::var("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        if std::env::var_os("OTEL_SERVICE_NAME").is_none() && !attributes.contains("service.name=")
        {
            resource = resource.with_service_name("haft");
        }
        let resource = resource.build();
        let traces = SdkTracerProvider::builder()
            .with_resource(resource.clone())
            .with_batch_exporter(spans)
            .build();
        let metrics = SdkMeterProvider::builder()
            .with_resource(resource)
            .with_periodic_exporter(measures)
            .build();
        let meter = metrics.meter("haft");
        let durations = meter.f64_histogram("gen_ai.execute_tool.duration");
        let durations = durations.with_unit("s").with_boundaries(BUCKETS.to_vec()).build();
        let capture = std::env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let with_content = capture.is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        let tracer = traces.tracer("haft");
        Ok(Telemetry(Arc::new(Exporter {
            traces,
            metrics,
            tracer,
            durations,
            with_content,
            open: Mutex::default(),
        })))
    }

    /// Sends what is waiting, and stops. It blocks, so call it last.
    pub fn shutdown(&self) -> Result<()> {
        let traces = self.0.traces.shutdown();
        let metrics = self.0.metrics.shutdown();
        traces
            .and(metrics)
            .map_err(|error| Error::failed(format!("OpenTelemetry export failed: {error}")))
    }
}

impl Listener for Telemetry {
    fn on_event(&self, event: &Event<'_>) {
        let exporter = &self.0;
        let serial = event.serial();
        let parent = event.parent_serial();
        let text = |key, text: &str| KeyValue::new(key, clip(text, MAX_ATTRIBUTE).into_owned());
        let mut common = vec![
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            text("gen_ai.tool.name", event.tool()),
            KeyValue::new("gen_ai.tool.type", "function"),
        ];
        let mut open = exporter.open.lock();
        match event.stage() {
            Stage::Started => {
                common.extend([
                    text("gen_ai.tool.call.id", event.id()),
                    text("haft.caller", event.caller()),
                ]);
                let mut context = Context::current();
                if let Some(header) = event.trace_parent {
                    let carrier = HashMap::from([("traceparent".to_owned(), header.to_owned())]);
                    context =
                        TraceContextPropagator::new().extract_with_context(&context, &carrier);
                }
                if let Some(parent) = parent.and_then(|parent| open.get(&parent)) {
                    context = context.with_remote_span_context(parent.span_context().clone());
                }
                let span = exporter
                    .tracer
                    .span_builder(format!("execute_tool {}", clip(event.tool(), 64)));
                let span = span.with_kind(SpanKind::Internal).with_attributes(common);
                open.insert(serial, span.start_with_context(&exporter.tracer, &context));
            }
            Stage::Answered { answer, .. } => {
                if let Some(span) = open.get_mut(&serial) {
                    span.add_event(
                        "haft.approval",
                        vec![KeyValue::new("haft.answer", answer.as_str())],
                    );
                }
            }
            Stage::Finished { outcome } => {
                let Some(mut span) = open.remove(&serial) else { return };
                if exporter.with_content {
                    span.set_attribute(text(
                        "gen_ai.tool.call.arguments",
                        &event.arguments().to_string(),
                    ));
                    if outcome.is_ok() {
                        span.set_attribute(text("gen_ai.tool.call.result", outcome.text()));
                    }
                }
                if let Some(error) = outcome.error() {
                    let kind = KeyValue::new("error.type", error.kind().as_str());
                    span.set_attribute(kind.clone());
                    common.push(kind);
                    // A message can quote a file.
                    let description =
                        if exporter.with_content { error.message() } else { error.kind().as_str() };
                    span.set_status(Status::error(clip(description, 1000).into_owned()));
                }
                span.end();
                exporter.durations.record(outcome.duration().as_secs_f64(), &common);
            }
            Stage::Asked { .. } | Stage::Progress { .. } => {}
        }
    }
}
