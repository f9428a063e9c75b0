//! One instance's store, and the calls into it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasmtime::Store;

use crate::host::{Grant, Host, Limits, Normalise};
use crate::ticker::Ticker;
use crate::{Component, Error};

/// For one call, however the time was spent: a guest can also sleep.
const WALL_TIME: Duration = Duration::from_secs(30);

pub struct Guest {
    plugin: String,
    /// Never locked. It only makes the guest `Sync`, which WASI's state is not.
    store: Mutex<Store<Host>>,
    ticker: Arc<Ticker>,
}

impl Guest {
    pub fn new(component: &Component, limits: Limits, readable: &[Grant], normalise: Option<Normalise>) -> Self {
        let host = Host::new(&component.name, limits, readable, normalise);
        let mut store = Store::new(component.pre.engine(), host);
        store.limiter(|host| host);
        store.epoch_deadline_callback(|mut store| Ok(store.data_mut().count_tick()));
        Self { plugin: component.name.clone(), store: store.into(), ticker: component.ticker.clone() }
    }

    /// Every entry into the guest goes through here.
    pub async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<Host>) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        let store = self.store.get_mut().expect("never locked, so never poisoned");
        store.data_mut().begin_call();
        store.set_epoch_deadline(1);
        let _ticking = self.ticker.ticking();
        let problem = match tokio::time::timeout(WALL_TIME, call(store)).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => store.data().describe_error(&error),
            Err(_) => format!("did not return within its limit of {WALL_TIME:?} by the clock"),
        };
        Err(self.error(problem))
    }

    pub fn error(&self, problem: String) -> Error {
        Error { plugin: self.plugin.clone(), problem }
    }
}
