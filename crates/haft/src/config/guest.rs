//! `[guest]`.

use std::path::PathBuf;

use serde::Deserialize;

use super::commands::Words;
use crate::{Builder, Error, Result};

#[derive(Deserialize)]
#[serde(try_from = "GuestKeys")]
pub(super) struct Guest(pub(super) crate::guest::Guest);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GuestKeys {
    command: Words,
    root: PathBuf,
}

impl TryFrom<GuestKeys> for Guest {
    type Error = Error;

    fn try_from(keys: GuestKeys) -> Result<Guest> {
        let guest = crate::guest::Guest::new(keys.command.0, keys.root);
        guest.check().map(|()| Guest(guest))
    }
}

pub(super) fn add(builder: Builder, Guest(guest): Guest) -> Builder {
    builder.guest(guest)
}
