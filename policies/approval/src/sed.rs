//! Recognises the uses of `sed` that only print. Its scripts can also read, write and run commands.

pub fn only_prints(arguments: &[&str]) -> bool {
    let mut scripts = Vec::new();
    let mut arguments = arguments.iter().copied();
    while let Some(argument) = arguments.next() {
        match argument.strip_prefix('-').map(|letters| letters.trim_start_matches(['n', 'E', 'r', 's', 'u', 'z'])) {
            // To BSD's `sed` this is the script even if `-e` follows.
            None if scripts.is_empty() => scripts.push(argument),
            None | Some("" | "-quiet" | "-silent" | "-regexp-extended") => {}
            Some("e" | "-expression") => scripts.extend(arguments.next()),
            Some(_) => return false,
        }
    }
    scripts.into_iter().all(|script| skip_printing_script(script).is_some())
}

/// None at the first thing that is not an address, a substitution, or a command that prints or skips.
fn skip_printing_script(mut script: &str) -> Option<()> {
    while let Some(c) = script.chars().next() {
        script = &script[c.len_utf8()..];
        script = match c {
            '0'..='9' | '$' | ',' | '~' | '+' | '!' | ' ' | ';' | '\n' | '{' | '}' => script,
            'p' | 'd' | 'q' | 'n' | 'N' | '=' => script,
            '/' => skip_field(script, '/')?,
            's' => {
                let delimiter = script.chars().next().filter(|c| "/|#,:@".contains(*c))?;
                skip_field(skip_field(&script[1..], delimiter)?, delimiter)?.trim_start_matches(['g', 'p', 'I'])
            }
            _ => return None,
        };
    }
    Some(())
}

/// The text after the next `delimiter`. None if that may be inside brackets, which versions of `sed` read differently.
fn skip_field(field: &str, delimiter: char) -> Option<&str> {
    let mut chars = field.chars();
    loop {
        match chars.next()? {
            '\\' => _ = chars.next()?,
            '[' => {
                let (class, rest) = chars.as_str().split_once(']')?;
                if matches!(class, "" | "^") || class.contains([delimiter, '[', '\\']) {
                    return None;
                }
                chars = rest.chars();
            }
            c if c == delimiter => return Some(chars.as_str()),
            _ => {}
        }
    }
}
