//! The values that many flags take: names, commands and times.

use std::time::Duration;

use humantime::format_duration;

use crate::model::patterns;

const LONGEST_NAME: usize = 40;

patterns! {
    QUOTED = r#"(?s)\\.|'[^']*'|"(\\.|[^"\\])*""#;
    OPERATOR = r"[<>|&;]+|(^|\s)#";
}

pub fn named(text: &str) -> Result<(String, &str), String> {
    let is_name = |name: &str| {
        (1..=LONGEST_NAME).contains(&name.len())
            && !name.contains(|c: char| c.is_whitespace() || c.is_control())
    };
    match text.split_once('=') {
        Some((name, rest)) if is_name(name) && !rest.trim().is_empty() => Ok((name.into(), rest)),
        _ => Err(format!(
            "write NAME=..., where the name is one word of at most {LONGEST_NAME} characters"
        )),
    }
}

pub fn words(command: &str) -> Result<Vec<String>, String> {
    let words = shell_words::split(command).map_err(|error| error.to_string())?;
    if words.is_empty() { Err("the command is empty".into()) } else { Ok(words) }
}

/// Refuses what only a shell would understand, unless it is quoted.
pub fn plain_words(command: &str) -> Result<Vec<String>, String> {
    let words = words(command)?;
    let bare = QUOTED.replace_all(command, "x");
    match OPERATOR.find(&bare) {
        Some(found) => Err(format!(
            "no shell reads the command, so its {} would not work; try: sh -c '...', or quotes around it if it is a plain word",
            found.as_str().trim()
        )),
        None => Ok(words),
    }
}

pub fn spell_time(time: Duration) -> String {
    format_duration(time).to_string().replace(' ', "")
}

pub fn time<const MAX_SECONDS: u64>(text: &str) -> Result<Duration, String> {
    let range = Duration::from_millis(1)..=Duration::from_secs(MAX_SECONDS);
    let time = humantime::parse_duration(text).ok().filter(|time| range.contains(time));
    time.ok_or_else(|| {
        format!(
            "write a time with its unit, such as 500ms or 10s, from 1ms to {}",
            format_duration(*range.end())
        )
    })
}

/// Repeats each flag for each of its values.
pub fn spell_flags<'a>(flags: impl IntoIterator<Item = (&'a str, Vec<String>)>) -> Vec<String> {
    let mut words = Vec::new();
    for (flag, values) in flags {
        for value in values {
            words.extend([flag.into(), value]);
        }
    }
    words
}
