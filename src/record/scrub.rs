//! Makes a variant's command fit to post. Any word may be the name of a host or
//! a user, so only those of a known, harmless shape are kept.

const WRAPPERS: [&str; 9] =
    ["env", "chrt", "numactl", "taskset", "nice", "setarch", "unshare", "sudo", "ssh"];
const HIDDEN: &str = "...";

pub fn public_command(words: &[String]) -> String {
    words.iter().map(|word| public_word(word)).collect::<Vec<_>>().join(" ")
}

/// `key=value`, without any path in the value.
pub fn public_setting(setting: &str) -> String {
    match setting.split_once('=') {
        Some((key, value)) if value.contains('/') => format!("{key}={HIDDEN}"),
        _ => setting.into(),
    }
}

/// The kernel's own paths are kept, and of any other only the last part.
pub fn public_knob(path: &str) -> String {
    match path.rsplit_once('/') {
        Some((_, file)) if !path.starts_with("/sys/") && !path.starts_with("/proc/sys/") => {
            format!("{HIDDEN}/{file}")
        }
        _ => path.into(),
    }
}

fn public_word(word: &str) -> String {
    let made_of = |text: &str, others: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let is_variable = |key: &str| made_of(key, "_") && key == key.to_uppercase();
    let is_long_flag = |text: &str| text.starts_with("--") && made_of(text, "-");
    let file = word.rsplit('/').next().unwrap_or(word);
    match word.split_once('=') {
        Some((key, value)) if is_variable(key) || is_long_flag(key) => {
            format!("{key}={}", public_word(value))
        }
        _ if word.chars().all(|c| c.is_ascii_digit() || ",-".contains(c)) => word.into(),
        _ if is_long_flag(word) || (word.len() == 2 && word.starts_with('-')) => word.into(),
        _ if WRAPPERS.contains(&file) => file.into(),
        _ if file == "waitbench"
            || (file.ends_with(".so") && word.contains('/') && made_of(file, "._-")) =>
        {
            if file == word { file.into() } else { format!("{HIDDEN}/{file}") }
        }
        _ => HIDDEN.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_method_is_kept_and_the_names_are_not() {
        for (command, public) in [
            ("chrt -f 10 waitbench", "chrt -f 10 waitbench"),
            ("numactl --membind=0,1 /home/me/waitbench", "numactl --membind=0,1 .../waitbench"),
            (
                "env LD_PRELOAD=/home/me/slow.so HOME=/home/me ./x",
                "env LD_PRELOAD=.../slow.so HOME=... ...",
            ),
            (
                "ssh -lme -o User=me -p 22 me@10.0.0.1 waitbench",
                "ssh ... -o ... -p 22 ... waitbench",
            ),
        ] {
            assert_eq!(public_command(&shell_words::split(command).unwrap()), public);
        }
    }
}
