//! Writing to the standard streams. A reader that has gone is no error, only a reason to stop.

use std::io::{self, Write};
use std::ops::ControlFlow;

use crate::view;

pub fn out(bytes: impl AsRef<[u8]>) -> ControlFlow<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Ok(()) => ControlFlow::Continue(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ControlFlow::Break(()),
        Err(error) => {
            err(&format!("error: the output could not be written: {error}\n"));
            std::process::exit(super::exit::FAILED)
        }
    }
}

pub fn err(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn json(value: &impl serde::Serialize) -> ControlFlow<()> {
    json_lines(&(serde_json::to_string(value).expect("records are JSON") + "\n"))
}

/// JSON leaves some characters unescaped that a terminal would act on.
pub fn json_lines(lines: &str) -> ControlFlow<()> {
    let is_live = |c: char| c != '\n' && view::is_hazard(c);
    let escape = |piece: &str| match piece.chars().next_back().filter(|&last| is_live(last)) {
        Some(last) => format!("{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], last as u32),
        None => piece.into(),
    };
    out(lines.split_inclusive(is_live).map(escape).collect::<String>())
}

/// Rows with their columns aligned.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| console::pad_str(cell, width, console::Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
