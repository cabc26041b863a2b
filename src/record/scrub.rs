//! Makes what the user has typed fit to post. It keeps only what is known to be harmless.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex_lite::Captures;

use crate::model::patterns;

pub const HIDDEN: &str = "...";

const SYSTEM_DIRECTORIES: [&str; 8] =
    ["/bin", "/dev", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"];
/// Accounts and hosts of these names say nothing about anyone.
const COMMON_NAMES: &str = "admin arch centos debian fedora freebsd linux localhost postgres root shared ubuntu user waitbench";
/// A longer number must be round.
const MAX_DIGITS_OF_A_CHOICE: usize = 5;

patterns! {
    // An option or a variable, and any value that is attached to it.
    NAMED = r"(?s)^(?:(--[a-z][a-z0-9-]*=?|-[A-Za-z])(.*)|([A-Za-z_]+=)([^=].*))$";
    // Such as 10, 0.5, 0-3, 1-64:x2, 100:200 or 8MB.
    NUMBERS = r"^-?\d+(\.\d+|([-:,]x?\d+){0,15})([kKMGT]i?B?|[num]?s|min|[mhd])?$";
    WORD = r"^[A-Za-z][A-Za-z-]{0,19}$";
    PLACEHOLDER = r"^\{[\w.-]+\}$";
    // Under such a key even a number is secret, and under the second kind a plain word names somebody.
    SECRET_KEY = r"(?i)passw|passp|pwd|secret|token|cred|auth|key|(^|[^a-z])(pass|pw|pin)($|[^a-z])";
    NAMING_KEY = r"(?i)user|login|host|server|addr|name|domain|(^|[^a-z])db($|[^a-z])";
    PATH = r#"((?:^|[\s=:,'"(\[]))(/[^\s:,;'"|\]]*[^\s:,;'"|\]).])"#;
}

/// Nobody's password is 200, 30000 or 4096.
fn is_round(digits: &str) -> bool {
    let binary = digits
        .parse::<u64>()
        .is_ok_and(|number| number % 256 == 0 && number >> number.trailing_zeros().min(63) < 100);
    digits.len() <= 3
        || (!digits.starts_with('0') && (digits.trim_end_matches('0').len() <= 3 || binary))
}

/// `max_digits` are allowed to those that are not round.
fn are_plain_numbers(text: &str, max_digits: usize) -> bool {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    NUMBERS.is_match(text)
        && text.matches(':').count() < 2
        && numbers.all(|one| one.len() <= max_digits || is_round(one))
}

/// The default one hides nothing.
#[derive(Default)]
pub struct Scrubber(Option<Secrets>);

struct Secrets {
    names: Vec<String>,
    working_directory: PathBuf,
}

impl Scrubber {
    /// `names` are those of this machine and its users.
    pub fn new(names: impl IntoIterator<Item = String>, working_directory: PathBuf) -> Self {
        let names = names.into_iter().map(|name| name.to_ascii_lowercase());
        let names =
            names.filter(|name| name.len() > 1 && !COMMON_NAMES.split(' ').contains(&&**name));
        Self(Some(Secrets { names: names.collect(), working_directory }))
    }

    pub fn hides_nothing(&self) -> bool {
        self.0.is_none()
    }

    /// For text of which nothing is known.
    pub fn hide<'a>(&self, text: &'a str) -> &'a str {
        if self.hides_nothing() { text } else { HIDDEN }
    }

    /// For what waitbench or the system has said, which may have a path or a name in it.
    pub fn message(&self, text: &str) -> String {
        self.names(&self.paths(text))
    }

    pub(super) fn paths(&self, text: &str) -> String {
        PATH.replace_all(text, |found: &Captures<'_>| {
            format!("{}{}", &found[1], self.path(&found[2]))
        })
        .into()
    }

    /// Hides each name that stands as a word of its own, each `user@host` and each IP address.
    pub(super) fn names(&self, text: &str) -> String {
        let Some(secrets) = &self.0 else { return text.into() };
        let is_address = |word: &str| word.contains('@') || word.parse::<IpAddr>().is_ok();
        let mut text =
            text.split(' ').map(|word| if is_address(word) { HIDDEN } else { word }).join(" ");
        for name in &secrets.names {
            let lower = text.to_ascii_lowercase();
            for (at, _) in lower.rmatch_indices(name) {
                let end = at + name.len();
                let is_letter = |c: char| c.is_ascii_alphabetic();
                if !lower[..at].ends_with(is_letter) && !lower[end..].starts_with(is_letter) {
                    text.replace_range(at..end, HIDDEN);
                }
            }
        }
        text
    }

    /// Keeps a file's name. It keeps the directories too if they are the system's, or plain words
    /// that lead there from the working directory.
    pub fn path(&self, text: &str) -> String {
        let (Some(secrets), path) = (&self.0, Path::new(text)) else { return text.into() };
        let within = path.strip_prefix(&secrets.working_directory).ok();
        if let Some(rest) =
            within.filter(|_| path.is_absolute() && secrets.working_directory.parent().is_some())
        {
            return self.path(&format!("./{}", rest.display()));
        }
        let is_plain = |part: &str| {
            part != "home"
                && (part.chars().all(|c| c == '.') || WORD.is_match(part.trim_end_matches('*')))
        };
        let is_harmless = match text.rsplit_once('/') {
            None => true,
            Some((directories, _)) if path.is_relative() => directories.split('/').all(is_plain),
            Some(_) => {
                SYSTEM_DIRECTORIES.iter().any(|system| path.starts_with(system))
                    && !text.contains("/home/")
            }
        };
        self.names(&match path.file_name() {
            _ if is_harmless => text.into(),
            Some(name) if !is_home(path) => format!("{HIDDEN}/{}", name.display()),
            _ => HIDDEN.into(),
        })
    }

    /// The value of a knob, a setting or a parameter, which tells sides and cases apart. Numbers and
    /// a word without digits are kept, unless the key says that they are private.
    pub fn choice(&self, key: &str, value: &str) -> String {
        let key = key.rsplit(['/', '.']).next().unwrap_or(key);
        let is_number = |part: &str| are_plain_numbers(part, MAX_DIGITS_OF_A_CHOICE);
        let is_word = |part: &str| WORD.is_match(part) && !NAMING_KEY.is_match(key);
        let is_plain = value.split_whitespace().all(is_number)
            || value.split([',', '_']).all(|part| is_word(part) || is_number(part));
        let is_switch = matches!(value, "0" | "1" | "on" | "off" | "*");
        if is_switch || (is_plain && !SECRET_KEY.is_match(key)) {
            self.names(value)
        } else {
            self.hide(value).into()
        }
    }

    /// `key=value`, or a boot option that has no value.
    pub fn setting(&self, setting: &str) -> String {
        match setting.split_once('=') {
            Some((key, value)) => format!("{}={}", self.path(key), self.choice(key, value)),
            None => self.choice("", setting),
        }
    }

    /// Keeps the names of programs, options and variables, and round numbers.
    pub fn command(&self, words: &[String], is_program: impl Fn(&str) -> bool) -> String {
        let mut public = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let option =
                words[..index].last().filter(|last| last.starts_with('-') && !last.contains('='));
            let option = option.map_or("", String::as_str);
            let word = match NAMED.captures(word) {
                _ if self.hides_nothing() || word == "--" => word.clone(),
                _ if SECRET_KEY.is_match(option) => HIDDEN.into(),
                Some(found) => {
                    let (_, [name, value]) = found.extract();
                    format!("{name}{}", self.argument(name, value))
                }
                None if index == 0
                    || word.ends_with("/waitbench")
                    || word == "waitbench"
                    || is_program(word) =>
                {
                    self.path(word)
                }
                None => self.argument(option, word),
            };
            let needs_quotes = word.is_empty()
                || word.contains(|c: char| c.is_whitespace() || "'\"\\#<>|&;".contains(c));
            public.push(if needs_quotes { shell_words::quote(&word).into() } else { word });
        }
        public.join(" ")
    }

    fn argument(&self, name: &str, value: &str) -> String {
        if name == "LD_PRELOAD=" {
            return value.split([':', ' ']).map(|library| self.path(library)).join(":");
        }
        let is_plain = are_plain_numbers(value, 0)
            || PLACEHOLDER.is_match(value)
            || matches!(value, "/dev/null" | "/dev/zero");
        if value.is_empty() || (is_plain && !SECRET_KEY.is_match(name)) { value } else { HIDDEN }
            .into()
    }

    /// What to call a side that is this directory, unless that would name someone.
    pub fn directory_name(&self, directory: &Path) -> Option<String> {
        let name = directory.file_name()?.to_string_lossy();
        (!is_home(directory) && self.names(&name) == name).then(|| name.into())
    }
}

fn is_home(path: &Path) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with("home") || parent.ends_with("Users"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alice() -> Scrubber {
        Scrubber::new(["alice", "Big-Box", "ubuntu"].map(String::from), "/home/alice/work".into())
    }

    fn scrub(scrubber: &Scrubber, command: &str) -> String {
        scrubber.command(&shell_words::split(command).unwrap(), |word| {
            ["taskset", "nice"].contains(&word)
        })
    }

    #[test]
    fn programs_options_and_round_numbers_are_kept() {
        for command in [
            "./wrapper waitbench",
            "chrt -f 10 ../old/waitbench",
            "prlimit --nofile=100:200 taskset -c 0-3 -- /usr/local/bin/waitbench",
            "env LD_PRELOAD=./a.so X=1 nice -n -5 waitbench",
            "dd if=/dev/zero bs=4096 count={n} -j4 -l 250000",
        ] {
            assert_eq!(scrub(&alice(), command), command);
        }
    }

    #[test]
    fn all_else_is_hidden_unless_the_user_says_otherwise() {
        for (command, public) in [
            ("sh -c './tool -phunter2 -h db7'", "sh -c ..."),
            ("./tool -phunter2 -h db7 -p1234 987654", "./tool -p... -h ... -p... ..."),
            (
                "tool --pwd=x --server=y --password 100 --pin=12",
                "tool --pwd=... --server=... --password ... --pin=...",
            ),
            ("curl -H 'Authorization: Bearer abc' c2VjcmV0=", "curl -H ... ..."),
            (
                "env MYSQL_PWD=abc HOME=/home/bob /home/bob/waitbench",
                "env MYSQL_PWD=... HOME=... .../waitbench",
            ),
            ("env LD_PRELOAD=/home/alice/work/a.so:/srv/b.so", "env LD_PRELOAD=./a.so:.../b.so"),
            (
                "ssh -lme -p 22 me@10.0.0.1 10.0.0.2 nice waitbench",
                "ssh -l... -p 22 ... ... nice waitbench",
            ),
            ("./db7/tool -o/home/bob/x", ".../tool -o..."),
        ] {
            assert_eq!(scrub(&alice(), command), public);
            assert_eq!(scrub(&Scrubber::default(), command), command);
        }
    }

    #[test]
    fn a_setting_keeps_numbers_and_a_plain_word() {
        for setting in [
            "work_mem=8MB",
            "kernel.sem=250 32000 32 128",
            "/sys/kernel/debug/sched/features=NO_TTWU_QUEUE",
            "/proc/sys/user/max_user_namespaces=65530",
            "isolcpus=domain,managed_irq,1-3",
            "nosmt",
        ] {
            assert_eq!(alice().setting(setting), setting);
        }
        for setting in [
            "app.link=dbname=x password=abc",
            "app.password=100",
            "app.code=123456",
            "app.peer=db7",
            "app.peer=10.0.0.1",
            "app.peer=2001:470::1",
            "application_name=carol",
            "file=/srv/team/x",
        ] {
            assert_eq!(
                alice().setting(setting),
                format!("{}=...", setting.split('=').next().unwrap())
            );
        }
    }

    #[test]
    fn a_message_loses_its_paths_and_names_and_nothing_else() {
        let version = "6.1.0-alice2-malice #3 SMP Ubuntu big-box bob@elsewhere:/obj";
        assert_eq!(alice().message(version), "6.1.0-...2-malice #3 SMP Ubuntu ... ...");
        assert_eq!(alice().message("cannot open /srv/team/a.so: no"), "cannot open .../a.so: no");
        for text in ["only Linux tells, in /proc/interrupts", "and/or 6.1.0-18", "a / b"] {
            assert_eq!(alice().message(text), text);
        }
    }

    #[test]
    fn a_home_gives_no_side_its_name() {
        let name = |path: &str| alice().directory_name(path.as_ref());
        assert_eq!(
            [name("/home/bob"), name("/srv/alice"), name("/home/alice/6.12")],
            [None, None, Some("6.12".into())]
        );
    }
}
