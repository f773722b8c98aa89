//! `datetime`

use std::{fmt, sync::Arc, time::SystemTime};

use haft_data::datetime::{self, Zone};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{convert_error, to_output};
use crate::{Cx, Effects, Output, Result, Spec, Tool};

pub(super) struct DateTime {
    pub(super) clock: Clock,
    /// Whether the machine's zone is taken for the user's. A host that brings a clock knows better.
    pub(super) tells_local_time: bool,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    input: String,
}

impl Tool for DateTime {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Tells the time and calculates with dates. Inputs are like `now`, `today \
                           in Asia/Tokyo`, `2025-01-31 + 1 month - 2 hours`, `convert 2025-03-01 \
                           09:00 from Europe/Paris to UTC`, `days between 2025-01-01 and today`, \
                           `weekday of 2025-07-04`.";
        super::spec::<Args>("datetime", description)
            .with_idempotent(false)
            .with_aliases("input", &["command", "expression", "query"])
    }

    fn effects(&self, _: &Args) -> Result<Effects> {
        Ok(Effects::none())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let now = (self.clock.now)();
        let zone = self.clock.zone.clone();
        let tells_local_time = self.tells_local_time;
        // Looking up a zone reads the system's database.
        cx.files(move |_| {
            let user_zone = if tells_local_time { Zone::system() } else { None };
            to_output(datetime::answer(&args.input, now, &zone, user_zone.as_ref()))
        })
        .await
    }
}

/// Where [`datetime_with`](crate::tools::datetime_with) gets the time, and the zone that it assumes.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// use haft::tools::{self, Clock};
///
/// let stopped = Clock::new(|| SystemTime::UNIX_EPOCH + Duration::from_secs(1_750_000_000));
/// let in_lisbon = Clock::new(SystemTime::now).with_zone("Europe/Lisbon")?;
/// let runtime = haft::Runtime::builder().tool(tools::datetime_with(stopped)).build()?;
/// # Ok::<(), haft::Error>(())
/// ```
#[derive(Clone)]
pub struct Clock {
    now: Arc<dyn Fn() -> SystemTime + Send + Sync>,
    zone: Zone,
}

impl Clock {
    /// A clock in UTC that asks `now` for the time, once in each call.
    pub fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Clock {
        Clock { now: Arc::new(now), zone: Zone::utc() }
    }

    /// Sets the zone of `now`, `today` and any time that names none, such as `Asia/Tokyo` or
    /// `+05:30`. It is an error if there is no such zone.
    pub fn with_zone(mut self, zone: &str) -> Result<Clock> {
        self.zone = Zone::named(zone).map_err(convert_error)?;
        Ok(self)
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock").field("zone", &self.zone).finish_non_exhaustive()
    }
}
