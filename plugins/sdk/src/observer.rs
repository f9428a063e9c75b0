//! The `observer` world: reads the events of an agent that Reeve watches but does not run.

pub use crate::bindings::observer::reeve::plugin::observation::*;

/// One value serves one process of the agent, with all its sessions.
pub trait Observer: Default {
    /// The tools that are read-only whatever their arguments.
    fn read_only_tools() -> Vec<String>;

    /// A call for which this gives no [`Activity::Proposed`] is refused.
    fn observe(&mut self, event: &str) -> Vec<Sighting>;
}

/// Makes a type that implements [`Observer`] the component's observer.
#[macro_export]
macro_rules! export_observer {
    ($observer:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::observer::{Observer, Sighting};

    ::std::thread_local!(static OBSERVER: ::std::cell::RefCell<$observer> = Default::default());

            struct Component;

            impl $crate::bindings::observer::Guest for Component {
                fn read_only_tools() -> Vec<String> {
                    <$observer as Observer>::read_only_tools()
                }

                fn observe(event: String) -> Vec<Sighting> {
                    OBSERVER.with_borrow_mut(|observer| observer.observe(&event))
                }
            }

    $crate::bindings::observer::export_observer_world!(Component with_types_in $crate::bindings::observer);
        };
    };
}
