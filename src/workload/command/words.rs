//! The places in a command's words that stand for parameters.

use regex_lite::Captures;

use crate::model::patterns;

patterns! {
    // `${key}` is the shell's own. `%{key}` and `@{key}` belong to programs such as curl and git.
    PLACE = r"([$%@]?)\{([A-Za-z0-9](?:[\w-]|\.\w)*)\}";
}

/// Each key in braces, and whether it can be nothing but a parameter.
pub fn keys(word: &str) -> impl Iterator<Item = (&str, bool)> {
    PLACE.captures_iter(word).filter(|found| &found[1] != "$").filter_map(|found| {
        let key = found.get(2)?.as_str();
        Some((key, found[1].is_empty() && key.starts_with(char::is_alphabetic)))
    })
}

pub fn fill_in<'a>(word: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let value = |found: &Captures<'_>| match value_of(&found[2]) {
        Some(value) if &found[1] != "$" => format!("{}{value}", &found[1]),
        _ => found[0].to_owned(),
    };
    PLACE.replace_all(word, value).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_braces_of_the_shell_and_of_other_programs_are_left_alone() {
        let script = "echo {n}{n} ${n} {a,b} {1..3} {} x{2} %{time}; { y; }";
        let filled = fill_in(script, |key| (key == "n").then_some("16"));
        assert_eq!(filled, script.replacen("{n}", "16", 2));
        assert!(keys(script).filter(|&(_, is_sure)| is_sure).all(|(key, _)| key == "n"));
    }
}
