//! A policy for the tests. It allows every action, unless its settings name a way to fail. With the setting
//! `review`, it denies each change and says what it was shown.

use reeve_sdk::policy::{Change, Decision, Detail, Line, Normalise, Part, Policy, Size, Task, Verdict};

pub struct Faulty {
    settings: String,
    /// The size of the running review, if it is to be reported.
    review: Option<Size>,
}

impl Faulty {
    fn has(&self, setting: &str) -> bool {
        self.settings.contains(setting)
    }
}

impl Policy for Faulty {
    fn new(_task: Task, settings: &str, _normalise: Normalise) -> Result<Self, String> {
        Ok(Self { settings: settings.into(), review: None })
    }

    fn judge_part(&mut self, _part: &Part) -> Verdict {
        assert!(!self.has("trap"), "the policy gave up");
        let mut hoard = Vec::new();
        while std::hint::black_box(self.has("loop") || self.has("hoard")) {
            hoard.extend(self.has("hoard").then(|| Vec::<u8>::with_capacity(1 << 24)));
        }
        std::hint::black_box(hoard);
        Verdict::new(Decision::Allow, "anything", "")
    }

    fn begin_review(&mut self, size: Size) -> Detail {
        self.review = self.has("review").then_some(size);
        if self.has("lines") { Detail::Lines } else { Detail::Counts }
    }

    fn judge_change(&mut self, change: &Change) -> Verdict {
        let Some(Size { files, added, removed }) = self.review else { return Verdict::abstain() };
        let shown = |sign, lines: &[Line]| -> String {
            lines.iter().map(|line| format!(" {sign}{} {}", line.number, line.text)).collect()
        };
        let lines = change
            .lines
            .as_ref()
            .map_or(" none".into(), |lines| shown('-', &lines.removed) + &shown('+', &lines.added));
        Verdict::deny("seen", format!("{}:{lines}, of {files} +{added} -{removed}", change.path))
    }
}

reeve_sdk::export_policy!(Faulty);
