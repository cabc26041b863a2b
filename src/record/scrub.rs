//! Makes commands, paths and version strings fit to post. It keeps the method, and hides what may
//! name a person or a host.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use platform::machine::Machine;
use regex_lite::{Captures, Regex};

pub const HIDDEN: &str = "...";

/// The first plain word after one of these is the program that it starts.
const LAUNCHERS: [&str; 17] = [
    "env",
    "chrt",
    "cpuset",
    "idprio",
    "ionice",
    "nice",
    "nohup",
    "numactl",
    "prlimit",
    "rtprio",
    "setsid",
    "stdbuf",
    "taskpolicy",
    "taskset",
    "time",
    "timeout",
    "unshare",
];
/// These take plain words of their own, and none of them is a host.
const LOCAL_TOOLS: [&str; 8] =
    ["arch", "cgexec", "ltrace", "perf", "setarch", "strace", "valgrind", "waitbench"];
const SYSTEM_DIRECTORIES: [&str; 9] =
    ["/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"];
/// The value of a variable, an option or a setting with one of these in its name is hidden.
const SECRET_KEYS: [&str; 4] = ["key", "pass", "secret", "token"];
/// The same, unless it is a number.
const NAMING_KEYS: [&str; 7] = ["addr", "conninfo", "domain", "host", "login", "logname", "user"];
/// Accounts and hosts of these names say nothing about anyone.
const COMMON_NAMES: [&str; 14] = [
    "admin",
    "arch",
    "centos",
    "debian",
    "fedora",
    "freebsd",
    "linux",
    "localhost",
    "postgres",
    "root",
    "shared",
    "ubuntu",
    "user",
    "waitbench",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// An absolute path, which may follow a short option as in `-o/tmp/x`.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"((?:^|[\s=:,'"(\[|<>])(?:-[A-Za-z]+)?)(/[^\s:,;'"|\]]*[^\s:,;'"|\]).])"#)
});
static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\w+://[^\s'"]+"#));
/// What may be a numeric address, with its port.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w.:-]*[.:][\w.:-]*[.:][\w.:-]*"));
/// A key and its value, as a connection string has them.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w.-]+)(\s*=\s*)('[^']*'|"[^"]*"|[^\s']+)"#));

fn is_address(word: &str) -> bool {
    let word = word.trim_end_matches('.');
    word.split(':').any(|part| part.parse::<Ipv4Addr>().is_ok())
        || (word.contains(|c: char| c.is_ascii_digit()) && word.parse::<Ipv6Addr>().is_ok())
}

fn has_address(text: &str) -> bool {
    URL.is_match(text) || ADDRESS.find_iter(text).any(|found| is_address(found.as_str()))
}

/// Of a path or a sysctl, the last part is the key.
fn is_private(key: &str, value: &str) -> bool {
    let key = key.rsplit(['/', ',']).next().unwrap_or(key).to_lowercase().replace("bypass", "");
    let has = |words: &[&str]| words.iter().any(|word| key.contains(word));
    let is_switch = matches!(value, "0" | "1" | "on" | "off");
    !is_switch && (has(&SECRET_KEYS) || (has(&NAMING_KEYS) && !is_number(value)))
}

/// The default one hides nothing.
#[derive(Default)]
pub struct Scrubber(Option<Secrets>);

struct Secrets {
    names: Vec<String>,
    working_directory: PathBuf,
}

/// Whose arguments the words of a command are, at some point in it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Launcher,
    LocalTool,
    /// Any of its words may be a host or a user.
    Unknown,
}

impl Owner {
    fn of(program: &str) -> Self {
        match program.rsplit('/').next().unwrap_or(program) {
            name if LAUNCHERS.contains(&name) => Self::Launcher,
            name if LOCAL_TOOLS.contains(&name) => Self::LocalTool,
            _ => Self::Unknown,
        }
    }
}

/// Such as 10, 0-3, 0x3, 5s or 100:200.
fn is_number(word: &str) -> bool {
    let digits = word.trim_start_matches("0x").trim_end_matches(['s', 'm', 'h', 'K', 'M', 'G']);
    !digits.is_empty()
        && digits.matches(':').count() < 2
        && digits.chars().all(|c| c.is_ascii_digit() || ",-:".contains(c))
}

impl Scrubber {
    /// `names` are those of this machine and its users.
    pub fn new(names: impl IntoIterator<Item = String>, working_directory: PathBuf) -> Self {
        let names = names.into_iter().map(|name| name.to_ascii_lowercase());
        let names = names.filter(|name| name.len() > 1 && !COMMON_NAMES.contains(&&**name));
        Self(Some(Secrets { names: names.collect(), working_directory }))
    }

    /// For any text, whatever it is about.
    pub fn text(&self, text: &str) -> String {
        self.names(&self.places(text))
    }

    /// A line of a script. Nobody can tell where in it a password ends.
    pub fn source_line(&self, line: &str) -> String {
        let lower = line.to_lowercase();
        if ["password", "secret", "token"].iter().any(|word| lower.contains(word)) {
            HIDDEN.into()
        } else {
            self.text(line)
        }
    }

    /// Hides the private paths and the addresses within a text.
    pub fn places(&self, text: &str) -> String {
        if self.0.is_none() || !text.contains(['/', '.', ':']) {
            return text.into();
        }
        let text = URL.replace_all(text, HIDDEN);
        let text = PATH.replace_all(&text, |found: &Captures<'_>| {
            format!("{}{}", &found[1], self.path(&found[2]))
        });
        let public = |found: &Captures<'_>| {
            if is_address(&found[0]) { HIDDEN } else { &found[0] }.to_owned()
        };
        ADDRESS.replace_all(&text, public).into()
    }

    /// Hides each name that stands as a word of its own, and each `user@host`.
    fn names(&self, text: &str) -> String {
        let Some(secrets) = &self.0 else { return text.into() };
        let mut text =
            text.split(' ').map(|word| if word.contains('@') { HIDDEN } else { word }).join(" ");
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

    /// A kernel that someone has built may carry their name.
    pub fn machine(&self, machine: &mut Machine) {
        for text in [&mut machine.kernel].into_iter().chain(&mut machine.kernel_build) {
            *text = self.names(text);
        }
        if let Some(host) = &mut machine.host {
            self.machine(host);
        }
    }

    /// One within the working directory becomes relative. Of a private one, the last part is kept.
    pub fn path(&self, text: &str) -> String {
        let (Some(secrets), path) = (&self.0, Path::new(text)) else { return text.into() };
        let within = path.strip_prefix(&secrets.working_directory).ok();
        let within = within.filter(|_| secrets.working_directory.parent().is_some());
        self.names(&match (within, path.file_name()) {
            _ if path.is_relative() && !text.contains("home/") => text.into(),
            _ if SYSTEM_DIRECTORIES.iter().any(|system| path.starts_with(system))
                && !text.contains("/home/") =>
            {
                text.into()
            }
            (Some(rest), _) => format!("./{}", rest.display()),
            (None, Some(last)) if !is_home(path) => format!("{HIDDEN}/{}", last.display()),
            (None, _) => HIDDEN.into(),
        })
    }

    /// The value may be a list of paths.
    pub fn setting(&self, setting: &str) -> String {
        let Some((key, value)) = setting.split_once('=').filter(|_| self.0.is_some()) else {
            return self.path(setting);
        };
        if has_address(value) || is_private(key, value) {
            return format!("{}={HIDDEN}", self.path(key));
        }
        let inner = |found: &Captures<'_>| {
            let value = if is_private(&found[1], &found[3]) { HIDDEN } else { &found[3] };
            format!("{}{}{value}", &found[1], &found[2])
        };
        let value = ASSIGNMENT.replace_all(value, inner);
        // A lone path may hold spaces.
        let separators: &[char] = if value.starts_with('/') && !value.contains(" /") {
            &[':', ',', '=']
        } else {
            &[':', ',', '=', ' ']
        };
        let parts: String = value.split_inclusive(separators).map(|part| self.path(part)).collect();
        format!("{}={}", self.path(key), self.places(&parts))
    }

    /// As `--variant` takes it.
    pub fn command(&self, words: &[String]) -> String {
        let mut owner = Owner::Launcher;
        let mut public = Vec::new();
        for word in words {
            let word = self.word(word, &mut owner);
            let needs_quotes = word.is_empty()
                || word.contains(|c: char| c.is_whitespace() || "'\"\\#".contains(c));
            public.push(if needs_quotes { shell_words::quote(&word).into() } else { word });
        }
        public.join(" ")
    }

    /// One word of a command. If it starts a program, that becomes the owner of the next.
    fn word(&self, word: &str, owner: &mut Owner) -> String {
        let is_known = *owner != Owner::Unknown;
        let is_placeholder =
            word.starts_with('{') && word.ends_with('}') && self.text(word) == word;
        if self.0.is_none() || is_number(word) || is_placeholder {
            return word.into();
        }
        if word.contains('=') && (is_known || word.starts_with("--")) {
            return self.setting(word);
        }
        // A short option may have its value attached.
        if word.starts_with("--") || (word.starts_with('-') && (word.len() == 2 || is_known)) {
            let is_path_next =
                |at: &usize| word[1..*at].bytes().all(|byte| byte.is_ascii_alphabetic());
            return match word.find('/').filter(is_path_next) {
                Some(at) => word[..at].to_owned() + &self.path(&word[at..]),
                None => self.text(word),
            };
        }
        if Owner::of(word) == Owner::Unknown {
            if !is_known && !word.starts_with(['/', '.']) {
                return if matches!(word, "ssh" | "sudo") { word } else { HIDDEN }.into();
            }
            let is_argument = word.starts_with("/dev/") || (!word.contains('/') && word != "ssh");
            if *owner == Owner::LocalTool && is_argument {
                return self.text(word);
            }
        }
        *owner = Owner::of(word);
        self.path(word)
    }

    /// What to call a side that is this directory, unless that would name someone.
    pub fn directory_name(&self, directory: &Path) -> Option<String> {
        let name = directory.file_name()?.to_string_lossy();
        (!is_home(directory) && self.text(&name) == name).then(|| name.into())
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
        scrubber.command(&shell_words::split(command).unwrap())
    }

    #[test]
    fn a_command_that_names_nobody_is_kept_whole() {
        for command in [
            "./wrapper waitbench",
            "chrt -f 10 ../old/waitbench",
            "prlimit --nofile=100:200 taskset -c 0-3 waitbench",
            "perf stat -e cycles -o /dev/null -- waitbench",
            "env GLIBC_TUNABLES=glibc.pthread.rseq=0:glibc.malloc.check=1 'X=1 2' my-wrapper waitbench",
            "setarch x86_64 -R /usr/local/bin/waitbench",
        ] {
            assert_eq!(scrub(&alice(), command), command);
        }
    }

    #[test]
    fn people_and_hosts_are_hidden_unless_the_user_says_otherwise() {
        for (command, public) in [
            ("numactl --membind=0,1 /home/bob/waitbench", "numactl --membind=0,1 .../waitbench"),
            (
                "env LD_PRELOAD=/home/alice/work/a.so:/srv/b.so HOME=/home/bob ./x",
                "env LD_PRELOAD=./a.so:.../b.so HOME=... ./x",
            ),
            (
                "ssh -lme -o User=me -p 22 -J gate me@10.0.0.1 nice waitbench",
                "ssh ... -o ... -p 22 -J ... ... nice waitbench",
            ),
            (
                "sudo -u carol ./via far --host=far waitbench",
                "sudo -u ... ./via ... --host=... waitbench",
            ),
            (
                "env API_TOKEN=abc WHO=Alice PEER=10.1.2.3:80 waitbench",
                "env API_TOKEN=... WHO=... PEER=... waitbench",
            ),
            ("perf stat ssh 2001:470::1 waitbench", "perf stat ssh ... waitbench"),
        ] {
            assert_eq!(scrub(&alice(), command), public);
            assert_eq!(scrub(&Scrubber::default(), command), command);
        }
    }

    #[test]
    fn a_version_string_loses_only_the_names() {
        let version = "6.1.0-alice2-malice #3 SMP Ubuntu big-box bob@elsewhere:/obj";
        assert_eq!(alice().text(version), "6.1.0-...2-malice #3 SMP Ubuntu ... ...");
    }

    #[test]
    fn a_home_gives_no_side_its_name() {
        let name = |path: &str| alice().directory_name(path.as_ref());
        assert_eq!(
            [name("/home/bob"), name("/srv/alice"), name("/home/alice/6.12")],
            [None, None, Some("6.12".into())]
        );
    }

    #[test]
    fn a_path_that_is_attached_to_an_option_is_hidden() {
        assert_eq!(
            scrub(&alice(), "strace -o/home/bob/traces/x waitbench"),
            "strace -o.../x waitbench"
        );
        assert_eq!(
            scrub(&alice(), "strace -fo/srv/secret/x waitbench"),
            "strace -fo.../x waitbench"
        );
    }

    #[test]
    fn a_setting_loses_its_passwords_paths_and_addresses() {
        for (setting, public) in [
            ("app.link=dbname=x password=s3cret port=1", "app.link=dbname=x password=... port=1"),
            ("app.link=password = 'two words'", "app.link=password = ..."),
            ("primary_conninfo=anything", "primary_conninfo=..."),
            ("kernel.core_pattern=|/srv/team/dump %p", "kernel.core_pattern=|.../dump %p"),
            ("file=/srv/the team/x", "file=.../x"),
            ("peer=2001:db8::1", "peer=..."),
            ("/proc/sys/user/max_net_namespaces=5", "/proc/sys/user/max_net_namespaces=5"),
        ] {
            assert_eq!(alice().setting(setting), public);
        }
    }

    #[test]
    fn any_text_loses_its_paths_and_addresses_and_nothing_else() {
        let text =
            "cannot open /srv/team/a.so: see https://intranet/x, from 10.1.2.3:80 or [fe80::1].";
        assert_eq!(alice().text(text), "cannot open .../a.so: see ... from ... or [...].");
        for text in [
            "only Linux tells, in /proc/interrupts",
            "std::fs::add and/or 6.1.0-18, at 12:30:01",
            "a / b",
        ] {
            assert_eq!(alice().text(text), text);
        }
    }
}
