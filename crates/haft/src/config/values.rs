//! Values that are checked as they are read, so that an error can name their line.

use std::{str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::variables::variable;
use crate::{Error, call::secrets::Mask};

/// A time above zero, written as a number of seconds.
#[derive(Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Seconds(pub(super) Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Seconds, &'static str> {
        let duration =
            Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero());
        duration.map(Seconds).ok_or("it must be a number of seconds, above zero and within reason")
    }
}

/// A table, or a string of JSON.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Schema(pub(super) Value);

impl TryFrom<Value> for Schema {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> serde_json::Result<Schema> {
        value.as_str().map_or(Ok(value.clone()), serde_json::from_str).map(Schema)
    }
}

/// One of a few words.
pub(super) struct Word<T>(pub(super) T);

impl<'de, T: FromStr<Err = Error>> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Word<T>, D::Error> {
        String::deserialize(deserializer)?.parse().map(Word).map_err(de::Error::custom)
    }
}

/// An environment variable whose value is to be masked.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Secret {
    pub(super) name: String,
    pub(super) value: String,
}

impl TryFrom<String> for Secret {
    type Error = String;

    fn try_from(name: String) -> Result<Secret, String> {
        // The name is left out of the message, in case it is the secret itself.
        let value = variable(&name)
            .map_err(|_| "this must be the name of an environment variable that is set")?;
        Mask::new(&[(name.clone(), value.clone())]).map_err(|error| error.to_string())?;
        Ok(Secret { name, value })
    }
}
