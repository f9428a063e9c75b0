//! Advances the engine's epoch while a guest is running, and sleeps otherwise.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

pub const TICK: Duration = Duration::from_millis(10);

pub struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    calls: AtomicUsize,
    parked: AtomicBool,
}

/// The epoch advances for as long as one of these lives.
pub struct Ticking<'a>(&'a State);

impl Ticker {
    pub fn start(engine: Engine) -> Self {
        let state = Arc::<State>::default();
        let weak = Arc::downgrade(&state);
        let thread = thread::spawn(move || tick(&engine, &weak)).thread().clone();
        Self { state, thread }
    }

    pub fn ticking(&self) -> Ticking<'_> {
        self.state.calls.fetch_add(1, SeqCst);
        if self.state.parked.swap(false, SeqCst) {
            self.thread.unpark();
        }
        Ticking(&self.state)
    }
}

fn tick(engine: &Engine, state: &Weak<State>) {
    while let Some(state) = state.upgrade() {
        state.parked.store(true, SeqCst);
        if state.calls.load(SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        engine.increment_epoch();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}
