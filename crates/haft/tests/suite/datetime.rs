use std::time::{Duration, SystemTime};

use haft::{
    ErrorKind, Runtime,
    tools::{self, Clock},
};
use proptest::{prelude::*, sample::select};
use serde_json::json;

use crate::{
    fixture::{Expect, assert_has},
    properties::{check, is_orderly, jumble},
};

/// Sunday 2025-06-15, at 23:30:00.25 in UTC.
fn clock() -> Clock {
    Clock::new(|| SystemTime::UNIX_EPOCH + Duration::from_millis(1_750_030_200_250))
}

fn runtime(clock: Clock) -> Runtime {
    Runtime::builder().tool(tools::datetime_with(clock)).build().unwrap()
}

async fn assert_gives(clock: Clock, cases: &[(&str, &str)]) {
    let runtime = runtime(clock);
    for &(input, answer) in cases {
        assert_eq!(runtime.ok("datetime", json!({"input": input})).await, answer, "{input}");
    }
}

#[test]
async fn tells_the_time() {
    let cases = [
        ("now", "2025-06-15T23:30:00Z"),
        ("\u{feff} NOW\r\n", "2025-06-15T23:30:00Z"),
        ("now in America/Denver", "2025-06-15T17:30:00-06:00[America/Denver]"),
        ("now in asia/kolkata", "2025-06-16T05:00:00+05:30[Asia/Kolkata]"),
        ("now in New York", "2025-06-15T19:30:00-04:00[America/New_York]"),
        ("now in Pacific time", "2025-06-15T16:30:00-07:00[America/Los_Angeles]"),
        ("now in UTC+5:45", "2025-06-16T05:15:00+05:45"),
        ("now in Etc/GMT+3", "2025-06-15T20:30:00-03:00[Etc/GMT+3]"),
        ("today", "2025-06-15"),
        ("today in Europe/Dublin", "2025-06-16"),
        ("today + 1 day in Tokyo", "2025-06-17"),
        ("yesterday", "2025-06-14"),
        ("3pm tomorrow", "2025-06-16T15:00:00Z"),
        ("next Sunday", "2025-06-22"),
        ("last fri at noon", "2025-06-13T12:00:00Z"),
        ("90 minutes ago", "2025-06-15T22:00:00Z"),
        ("in 2 hours", "2025-06-16T01:30:00Z"),
        ("weekday of 2000-02-29", "Tuesday"),
        ("unix now", "1750030200"),
    ];
    assert_gives(clock(), &cases).await;
}

#[test]
async fn the_host_chooses_the_clock_and_its_zone() {
    let cases = [
        ("today", "2025-06-16"),
        ("now in UTC", "2025-06-15T23:30:00Z"),
        ("2025-01-10 08:00 to UTC", "2025-01-09T23:00:00Z"),
    ];
    assert_gives(clock().with_zone("Asia/Seoul").unwrap(), &cases).await;
    assert_has(clock().with_zone("Asia/Seuol").unwrap_err().message(), "`Asia/Seoul`");

    let system = Runtime::builder().tool(tools::datetime()).build().unwrap();
    let seconds = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let before = seconds();
    let told = system.ok("datetime", json!("unix now")).await;
    assert!((before..=seconds()).contains(&told.parse().unwrap()));
}

#[test]
async fn moves_across_month_ends_and_daylight_saving() {
    let cases = [
        ("2023-11-20 + 45 days", "2024-01-04"),
        ("2023-11-20-3 weeks", "2023-10-30"),
        ("2024-01-31 + 1 month", "2024-02-29"),
        ("2024-01-31 + 1 month + 1 month", "2024-03-29"),
        ("2024-01-31 + 2 Months", "2024-03-31"),
        ("2024-02-29 + 1 year", "2025-02-28"),
        ("2024-02-29 + 1 year, 1 month and 2 days − 1 week", "2025-03-24"),
        ("2024-05-01 + -1 day", "2024-04-30"),
        ("2024-05-01 + 1,000 days", "2027-01-26"),
        ("2024-05-01 + 1.5 days", "2024-05-02T12:00:00Z"),
        ("a week before 1 May 2024", "2024-04-24"),
        ("2024-05-01T22:15:00Z + 3 hours - 20 minutes + 5 seconds", "2024-05-02T00:55:05Z"),
        ("2024-05-01T22:15+2h", "2024-05-02T00:15:00Z"),
        ("2024-05-01T22:15-07:00 + 0.25 hours", "2024-05-01T22:30:00-07:00"),
        ("2025-03-29 12:00 Europe/Oslo + 1 day", "2025-03-30T12:00:00+02:00[Europe/Oslo]"),
        ("2025-03-29 12:00 + 24 hours in Oslo", "2025-03-30T13:00:00+02:00[Europe/Oslo]"),
    ];
    assert_gives(clock(), &cases).await;
}

#[test]
async fn converts_between_zones() {
    let cases = [
        (
            "convert 2023-12-01T18:00:00Z from UTC to America/Denver",
            "2023-12-01T11:00:00-07:00[America/Denver]",
        ),
        ("Convert 2023-07-01 18:00 from Europe/Rome to UTC", "2023-07-01T16:00:00Z"),
        ("convert 2023-07-01 from Asia/Tokyo to UTC", "2023-06-30T15:00:00Z"),
        ("2023-07-01T18:00Z in Sydney", "2023-07-02T04:00:00+10:00[Australia/Sydney]"),
        ("9:30 am EDT in JST", "2025-06-15T22:30:00+09:00"),
        ("2025-10-26T02:30+01:00[Europe/Oslo] to UTC", "2025-10-26T01:30:00Z"),
    ];
    assert_gives(clock(), &cases).await;

    let skipped = runtime(clock()).ok("datetime", json!("2025-03-30 02:30 in Europe/Oslo")).await;
    assert_has(skipped, "03:30:00+02:00[Europe/Oslo]\n[The clocks there skip 2025-03-30T02:30:00");
    let repeated = runtime(clock()).ok("datetime", json!("2025-10-26 02:30 in Europe/Oslo")).await;
    assert_has(repeated, "02:30:00+02:00[Europe/Oslo]\n[The clocks there show");
}

#[test]
async fn gives_differences() {
    let cases = [
        ("2024-03-15 - 2024-01-01", "74 days (2 months 14 days)"),
        ("2024-01-01 - 2024-01-02", "-1 day"),
        ("2024-01-01 to 2024-01-01", "0 days"),
        ("difference between 5 Jan 2024 and Jan 1, 2024", "4 days"),
        ("diff 2024-01-01 2024-01-11", "10 days"),
        ("days between 2024-01-01 and 2025-01-01", "366 days"),
        ("weeks from 2024-01-01 to 2024-01-11", "1.428571 weeks\n[Rounded to 6 places.]"),
        ("2024-01-31 to 2024-04-30 in months", "3 months"),
        ("days until July 4", "19 days"),
        ("How many years since 1990-06-15?", "35 years"),
        ("minutes until tomorrow 01:00", "90 minutes"),
        ("hours between 2025-03-30 and 2025-03-31 in Europe/Oslo", "23 hours"),
        ("2025-03-29 12:00 Europe/Oslo to 2025-03-30 12:00", "23 hours (1 day)"),
        ("2025-01-01 09:00 Asia/Tokyo to 2025-01-01T01:30:01.5Z", "1 hour 30 minutes 1.5 seconds"),
        ("17:45 - 09:00", "8 hours 45 minutes"),
    ];
    assert_gives(clock(), &cases).await;
}

#[test]
async fn reads_ordinary_spellings() {
    let dates = "2025-03-14|2025/3/14|2025.03.14|20250314|14/03/2025|3/14/2025|14.3.2025|March 14, 2025|\
                 mar. 14th 2025|14 March 2025|14th of March, 2025|14-MAR-2025|Friday, March 14|\"2025-03-14\"";
    assert_gives(clock(), &dates.split('|').map(|date| (date, "2025-03-14")).collect::<Vec<_>>())
        .await;

    let times = "2025-03-14T16:05|2025-03-14t16:05:00.000z|2025-03-14 16:05:00 UTC|20250314T160500Z|\
                 March 14, 2025 at 4:05 p.m.|4:05PM on 14 Mar 2025|Fri, 14 Mar 2025 16:05:00 GMT|\
                 Fri Mar 14 16:05:00 UTC 2025|Fri, 14 Mar 2025 17:05:00 +0100 (CET) to UTC|\
                 Fri Mar 14 2025 12:05:00 GMT-0400 (Eastern Daylight Time) to UTC|\
                 @1741968300|1741968300|1741968300000";
    let cases: Vec<_> = times.split('|').map(|time| (time, "2025-03-14T16:05:00Z")).collect();
    assert_gives(clock(), &cases).await;
    assert_gives(clock(), &[("05/05/2025", "2025-05-05"), ("12am", "2025-06-15T00:00:00Z")]).await;
}

#[test]
async fn mistakes_and_doubts_are_explained() {
    let cases = [
        ("03/04/2025 + 1 day", "3 April if the day is first, and 4 March if the month is"),
        ("today - 1.2.2025", "Write 2025-02-01 or 2025-01-02."),
        ("13/04/25", "the year and the order are ambiguous"),
        ("13-Apr-05", "Write all four."),
        ("today +3", "a number of years, months"),
        ("2025-03-01 - 2025-01-01 + 1 day", "Write `from A to B`"),
        ("10:00 Tokyo from UTC to Oslo", "Give only one."),
        ("2025-02-29", "February 2025 has 28 days"),
        ("2025-13-01", "no month 13"),
        ("Monday, 14 March 2025", "2025-03-14 is a Friday."),
        ("2025-03-14 25:00", "a time from 00:00"),
        ("13pm", "an hour from 1 to 12"),
        ("now in Europe/Berln", "Did you mean `Europe/Berlin`?"),
        ("now in ../../etc/passwd", "Unknown time zone"),
        ("now in IST", "Asia/Kolkata"),
        ("now in +25:00", "less than a day"),
        ("convert 2025-01-01T10:00Z from Asia/Tokyo to UTC", "its zone was at +09"),
        ("today + 3 fortnights", "a number of years, months"),
        ("today - 3", "a number of years, months"),
        ("today + 0.5 months", "Give days."),
        ("today and so on", "at `so on`"),
        ("", "a date such as"),
    ];
    let runtime = runtime(clock());
    for (input, part) in cases {
        let arguments = json!({"input": input});
        assert_has(runtime.fails(ErrorKind::InvalidArguments, "datetime", arguments).await, part);
    }
    for (input, reason) in [
        ("today + 9000 years", "outside the range"),
        ("now - 999999999999999 hours", "outside the range"),
        ("@999999999999999999", "outside the range"),
        (&format!("now + {} days", "9".repeat(60)), "too large"),
        (&"now ".repeat(2000), "over 4 KiB"),
    ] {
        runtime.fails(ErrorKind::Limit, "datetime", json!(input)).await.because(reason);
    }
}

#[test]
fn what_it_prints_reads_back_as_the_same_instant() {
    let zones =
        select(vec!["UTC", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia", "-03:30"]);
    check(tools::datetime(), (100_000_000..4_000_000_000u64, zones), |call, (seconds, zone)| {
        let printed = call(json!(format!("@{seconds} in {zone}")));
        let again = call(json!(format!("unix {}", printed.text())));
        prop_assert_eq!(again.text(), seconds.to_string(), "{}", printed.text());
        Ok(())
    });
}

#[test]
fn a_difference_undoes_a_shift_in_any_spelling() {
    let months =
        ["Jan", "february", "MAR", "Apr", "May", "June", "Jul", "Aug", "Sept", "Oct", "Nov", "Dec"];
    let strategy = (1900..2100, 1..=12usize, 1..=28, 0..3usize, 2..40_000);
    check(tools::datetime(), strategy, |call, (year, month, day, style, days)| {
        let name = months[month - 1];
        let spellings = [
            format!("{year}/{month}/{day}"),
            format!("{name} {day}, {year}"),
            format!("{day} {name} {year}"),
        ];
        let later = call(json!(format!("{} + {days} days", spellings[style])));
        let difference =
            call(json!(format!("{} - {year}-{month:02}-{day:02} in days", later.text())));
        prop_assert_eq!(difference.text(), format!("{days} days"));
        Ok(())
    });
}

#[test]
fn no_input_panics() {
    let pieces = "now |2024-02-29|9999-12-30 |0000-01-01 |23:59|T|Z|0|1|99|.|/|:|+|-| |@|pm|May |days |years |\
                  h|in |to |from |ago |between |and |next |Fri |UTC|Oslo |[|]|é";
    check(tools::datetime_with(clock()), jumble(pieces, 8), |call, input| {
        is_orderly(&call(json!({"input": input})))
    });
}

#[test]
async fn reads_everyday_phrases() {
    let cases = [
        ("days until Jan 1", "200 days"),
        ("days until June 15", "0 days"),
        ("days since Dec 25", "172 days"),
        ("this friday", "2025-06-20"),
        ("this sunday", "2025-06-15"),
        ("next month", "2025-07-15"),
        ("add 3 days to 2024-01-15", "2024-01-18"),
        ("subtract 1 week from 2024-01-15", "2024-01-08"),
        ("1741968300.5", "2025-03-14T16:05:00.5Z"),
        ("2024-W03-1", "2024-01-15"),
        ("2024-01-01 15:00 CET to UTC", "2024-01-01T14:00:00Z"),
    ];
    assert_gives(clock(), &cases).await;
}

#[test]
async fn a_doubtful_zone_gets_sound_advice() {
    let runtime = runtime(clock());
    assert_has(runtime.ok("datetime", json!("2024-07-01 15:00 CET to UTC")).await, "summer time");
    for place in ["India", "San Francisco", "new delhi"] {
        let error = runtime
            .fails(ErrorKind::InvalidArguments, "datetime", json!(format!("now in {place}")))
            .await;
        assert_has(error, &format!("`{place}`. Give an IANA name"));
    }
}
