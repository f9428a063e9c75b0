//! Splits a worker's output into lines. It works on bytes, so a character that straddles two reads stays whole.

pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// Enough of an oversized frame to tell what it was.
const SAMPLE_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    Whole(Vec<u8>),
    /// The start of a line that passed the limit. The rest of it is dropped as it comes.
    Oversized(Vec<u8>),
}

pub struct Splitter {
    limit: usize,
    partial: Vec<u8>,
    dropping: bool,
}

impl Splitter {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), dropping: false }
    }

    pub fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) {
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', bytes) {
            self.extend(&bytes[start..newline], frames);
            self.end_line(frames);
            start = newline + 1;
        }
        self.extend(&bytes[start..], frames);
    }

    /// Also ends a last line that has no newline.
    pub fn end_line(&mut self, frames: &mut Vec<Frame>) {
        let mut line = std::mem::take(&mut self.partial);
        line.pop_if(|last| *last == b'\r');
        if !line.is_empty() {
            frames.push(Frame::Whole(line));
        }
        self.dropping = false;
    }

    fn extend(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) {
        if self.dropping {
            return;
        }
        if self.partial.len() + bytes.len() <= self.limit {
            self.partial.extend_from_slice(bytes);
        } else {
            let line = std::mem::take(&mut self.partial);
            frames
                .push(Frame::Oversized(line.iter().chain(bytes).take(SAMPLE_BYTES.min(self.limit)).copied().collect()));
            self.dropping = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(bytes: &[u8], limit: usize, read_size: usize) -> Vec<Frame> {
        let (mut splitter, mut frames) = (Splitter::new(limit), Vec::new());
        for read in bytes.chunks(read_size) {
            splitter.feed(read, &mut frames);
            assert!(splitter.partial.len() <= limit);
        }
        splitter.end_line(&mut frames);
        frames
    }

    #[test]
    fn line_endings_and_blank_lines_are_not_frames() {
        assert_eq!(split(b"a\r\n\r\n\nb", 9, 2), [Frame::Whole(b"a".into()), Frame::Whole(b"b".into())]);
    }

    proptest! {
        #[test]
        fn any_bytes_split_as_they_would_in_one_read(
            bytes in prop::collection::vec(prop_oneof![Just(b'\n'), Just(b'\r'), any::<u8>()], 0..60),
            limit in 1..8usize,
            read_size in 1..8usize,
        ) {
            let frames = split(&bytes, limit, read_size);
            for Frame::Whole(data) | Frame::Oversized(data) in &frames {
                prop_assert!((1..=limit).contains(&data.len()) && !data.contains(&b'\n'));
            }
            prop_assert_eq!(frames, split(&bytes, limit, 60));
        }

        #[test]
        fn frames_do_not_depend_on_where_reads_end(
            lines in prop::collection::vec("[a中😀]{1,8}", 0..8), limit in 1..24usize, read_size in 1..40usize,
        ) {
            let expected: Vec<_> = lines.iter().map(String::as_bytes).map(|line| match line.len() <= limit {
                true => Frame::Whole(line.into()),
                false => Frame::Oversized(line[..limit].into()),
            }).collect();
            prop_assert_eq!(split(lines.join("\n").as_bytes(), limit, read_size), expected);
        }
    }
}
