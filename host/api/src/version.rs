//! After an upgrade, the old service finishes its tasks and exits, and the next call starts the new one.

use std::cmp::Ordering;

use reeve_model::text::count;
use reeve_model::{Code, Failure, Result};
use semver::Version;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Whether the service is older than this client. A newer one is an error.
pub fn is_older(service_version: &str) -> Result<bool> {
    let versions = Version::parse(service_version).ok().zip(Version::parse(VERSION).ok());
    match versions.map(|(service, client)| service.cmp(&client)) {
        Some(Ordering::Less) => Ok(true),
        Some(Ordering::Equal) => Ok(false),
        _ => Err(Code::ServiceUnavailable.with_message(format!(
            "the running service is Reeve {service_version}, and this is the older {VERSION}; restart this program with \
             the newer one"
        ))),
    }
}

pub fn build_draining_error(service_version: &str, unfinished_count: usize) -> Failure {
    Code::ServiceUnavailable.with_message(format!(
        "the service of Reeve {service_version} is finishing {}, and then makes way for {VERSION}. Try again then, or \
         interrupt it with `reeve service stop`",
        count(unfinished_count, "task")
    ))
}
