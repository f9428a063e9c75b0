//! An attempt's time limit. It reads no clock.

use std::time::{Duration, Instant};

use reeve_model::{Code, Event, Failure};

/// How long before the deadline the warning comes, unless that is more than half the limit.
const WARNING_PERIOD: Duration = Duration::from_mins(5);

/// A timeout is capped at a century, so that the sum cannot overflow.
pub fn add_timeout(now: Instant, timeout: Duration) -> Instant {
    now + timeout.min(Duration::from_hours(24 * 365 * 100))
}

/// The default never expires.
#[derive(Default)]
pub struct AttemptTimeout {
    limit: Duration,
    deadline: Option<Instant>,
    paused_at: Option<Instant>,
    /// None once the warning has been given.
    warning_period: Option<Duration>,
}

impl AttemptTimeout {
    pub fn start(limit: Duration, now: Instant) -> Self {
        Self {
            limit,
            deadline: Some(add_timeout(now, limit)),
            paused_at: None,
            warning_period: Some(WARNING_PERIOD.min(limit / 2)),
        }
    }

    /// Time does not count while a request waits for an answer.
    pub fn set_paused(&mut self, is_paused: bool, now: Instant) {
        if is_paused {
            self.paused_at.get_or_insert(now);
        } else if let Some(paused_at) = self.paused_at.take() {
            self.deadline = self.deadline.map(|deadline| deadline + (now - paused_at));
        }
    }

    /// The time of the warning, and after that the deadline.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline
            .filter(|_| self.paused_at.is_none())
            .map(|deadline| deadline - self.warning_period.unwrap_or_default())
    }

    /// Returns the warning once, when it is due.
    pub fn take_warning(&mut self, now: Instant) -> Option<Event> {
        let is_due = self.is_due(now);
        let remaining = self.warning_period.take_if(|_| is_due)?;
        Some(Event::TimeShort { limit_ms: self.limit.as_millis() as u64, left_ms: remaining.as_millis() as u64 })
    }

    pub fn check_expired(&self, now: Instant) -> Option<Failure> {
        (self.warning_period.is_none() && self.is_due(now)).then(|| {
            let limit = humantime::format_duration(self.limit);
            Code::Timeout.with_message(format!(
                "the attempt ran out of its {limit}; continue the task, with a longer timeout if need be"
            ))
        })
    }

    fn is_due(&self, now: Instant) -> bool {
        self.poll_timeout().is_some_and(|timeout| timeout <= now)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn timeout_counts_only_unpaused_time(limit in 1..1000u64, steps in prop::collection::vec((any::<bool>(), 0..200u64), 0..20)) {
            let (mut now, mut elapsed, mut warning_count) = (Instant::now(), 0, 0);
            let mut timeout = AttemptTimeout::start(Duration::from_secs(limit), now);
            for (is_paused, seconds) in steps {
                timeout.set_paused(is_paused, now);
                now += Duration::from_secs(seconds);
                elapsed += if is_paused { 0 } else { seconds };
                warning_count += timeout.take_warning(now).iter().count();
                let is_expired = timeout.check_expired(now).is_some();
                prop_assert_eq!(is_expired, !is_paused && elapsed >= limit);
                prop_assert!(warning_count <= 1 && (warning_count == 1 || !is_expired));
            }
        }
    }
}
