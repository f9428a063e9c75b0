//! The `policy` world: judges a task, each thing its worker does, and the changes at the end.

use crate::Action;
pub use crate::bindings::policy::reeve::plugin::judgement::*;

/// The host's reading of an action. A native test passes its own.
pub type Normalise<'a> = &'a dyn Fn(&Action) -> Vec<Part>;

/// One value serves one attempt. Whatever it does not implement, it abstains from.
pub trait Policy: Sized {
    /// `settings` is the policy's table from the configuration, as JSON. An error keeps the task from starting.
    fn new(task: Task, settings: &str, normalise: Normalise) -> Result<Self, String>;

    fn protections(&self) -> Vec<Protection> {
        Vec::new()
    }

    fn judge_task(&mut self, _model: Option<&str>) -> Verdict {
        Verdict::abstain()
    }

    fn judge_part(&mut self, _part: &Part) -> Verdict {
        Verdict::abstain()
    }

    /// Comes before the changes of each review. Answer [`Detail::Lines`] to be given [`Change::lines`].
    fn begin_review(&mut self, _size: Size) -> Detail {
        Detail::Counts
    }

    fn judge_change(&mut self, _change: &Change) -> Verdict {
        Verdict::abstain()
    }
}

impl Verdict {
    pub fn new(decision: Decision, rule: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { decision, rule: rule.into(), reason: reason.into() }
    }

    pub fn deny(rule: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::new(Decision::Deny, rule, reason)
    }

    pub fn ask(rule: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::new(Decision::Ask, rule, reason)
    }

    pub fn abstain() -> Self {
        Self::new(Decision::Abstain, "", "")
    }
}

/// Makes a type that implements [`Policy`] the component's policy.
#[macro_export]
macro_rules! export_policy {
    ($policy:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::policy::{Change, Detail, Part, Policy, Protection, Size, Task, Verdict};

    ::std::thread_local!(static POLICY: ::std::cell::RefCell<Option<$policy>> = Default::default());

            fn with_policy<T>(call: impl FnOnce(&mut $policy) -> T) -> T {
                POLICY.with_borrow_mut(|policy| call(policy.as_mut().expect("configure is called first")))
            }

            struct Component;

            impl $crate::bindings::policy::Guest for Component {
                fn configure(task: Task, settings: String) -> Result<Vec<Protection>, String> {
                    let normalise = $crate::bindings::policy::reeve::plugin::normaliser::normalise;
                    POLICY.set(Some(<$policy as Policy>::new(task, &settings, &normalise)?));
                    Ok(with_policy(|policy| policy.protections()))
                }

                fn judge_task(model: Option<String>) -> Verdict {
                    with_policy(|policy| policy.judge_task(model.as_deref()))
                }

                fn judge_parts(parts: Vec<Part>) -> Vec<Verdict> {
                    with_policy(|policy| parts.iter().map(|part| policy.judge_part(part)).collect())
                }

                fn begin_review(size: Size) -> Detail {
                    with_policy(|policy| policy.begin_review(size))
                }

                fn judge_changes(changes: Vec<Change>) -> Vec<Verdict> {
                    with_policy(|policy| changes.iter().map(|change| policy.judge_change(change)).collect())
                }
            }

    $crate::bindings::policy::export_policy_world!(Component with_types_in $crate::bindings::policy);
        };
    };
}
