//! An instance of the `observer` world.

use std::time::Duration;

use reeve_model::sighting::{Activity, Call, Sighting, WatchedSession, WrittenFile};

use crate::bindings::{all, observation as wit, observer};
use crate::guest::Guest;
use crate::host::Limits;
use crate::{Component, Error};

const LIMITS: Limits = Limits { memory_bytes: 256 << 20, run_time: Duration::from_secs(5) };

pub struct Observer {
    pub read_only_tools: Vec<String>,
    guest: Guest,
    exports: observer::Observer,
}

impl Observer {
    pub async fn new(component: &Component) -> Result<Self, Error> {
        let mut guest = Guest::new(component, LIMITS, &[], None);
        let pre = observer::ObserverPre::new(component.pre.clone())
            .map_err(|error| guest.error(format!("is not an observer: {error:#}")))?;
        let exports = guest.call(async |store| pre.instantiate_async(store).await).await?;
        let read_only_tools = guest.call(async |store| exports.call_read_only_tools(store).await).await?;
        Ok(Self { read_only_tools, guest, exports })
    }

    pub async fn observe(&mut self, event: &str) -> Result<Vec<Sighting>, Error> {
        self.guest.call(async |store| self.exports.call_observe(store, event).await).await.map(all)
    }
}

impl From<wit::Sighting> for Sighting {
    fn from(wit::Sighting { session, activity }: wit::Sighting) -> Self {
        let wit::WatchedSession { id, directory, subordinate } = session;
        let activity = match activity {
            wit::Activity::Opened => Activity::Opened,
            wit::Activity::Closed => Activity::Closed,
            wit::Activity::Working => Activity::Working,
            wit::Activity::Idle => Activity::Idle,
            wit::Activity::Text(text) => Activity::Text(text),
            wit::Activity::Thought(text) => Activity::Thought(text),
            wit::Activity::Said(text) => Activity::Said(text),
            wit::Activity::Proposed(call) => Activity::Proposed(call.into()),
            wit::Activity::Finished(wit::CallEnd { call, error, written }) => {
                let written = written.map(|wit::WrittenFile { path, whole }| WrittenFile { path, whole });
                Activity::Finished { call: call.into(), error, written }
            }
            wit::Activity::Heard(id) => Activity::Heard(id),
            wit::Activity::Missed(id) => Activity::Missed(id),
            wit::Activity::TurnEnded(failure) => Activity::TurnEnded { failure },
            wit::Activity::Problem(message) => Activity::Problem(message),
        };
        Self { session: WatchedSession { id, directory: directory.map(Into::into), subordinate }, activity }
    }
}

impl From<wit::Call> for Call {
    fn from(wit::Call { name, hint, actions, read_only }: wit::Call) -> Self {
        Self { name, hint, actions: all(actions), read_only }
    }
}
