//! Hiding the keys that haft sends to a server. Servers like to quote them in their errors.

use super::{is_credential, mask::Mask};
use crate::Result;

/// A shorter value, such as `true` or `debug`, is a setting, and masking it would garble text.
const MIN_CREDENTIAL: usize = 6;

impl Mask {
    /// A mask for headers, variables or the parameters of a query, each as its name and its value.
    pub(crate) fn of_credentials<'a>(
        sent: impl IntoIterator<Item = &'a (String, String)>,
    ) -> Result<Mask> {
        let mut secrets = Vec::new();
        for (name, value) in sent {
            // The first word of `Bearer KEY` is no secret, and a server quotes only the second.
            let may_have_scheme = is_credential(name) || name.to_lowercase().contains("auth");
            if may_have_scheme && let Some((_, key)) = value.split_once(' ') {
                secrets.push((name.clone(), key.to_owned()));
            }
            secrets.push((name.clone(), value.clone()));
        }
        secrets.retain(|(_, value)| value.trim().len() >= MIN_CREDENTIAL);
        Mask::new(&secrets)
    }
}
