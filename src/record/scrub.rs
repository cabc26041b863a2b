//! Makes commands, paths and version strings fit to post. It keeps the method, and hides what may
//! name a person or a host.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use platform::machine::Machine;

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
/// The value of a variable or an option with one of these in its name is hidden.
const PRIVATE_KEYS: [&str; 9] =
    ["addr", "host", "key", "login", "logname", "pass", "secret", "token", "user"];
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

/// `key=value`, without any path in the value.
pub fn public_setting(setting: &str) -> String {
    match setting.split_once('=') {
        Some((key, value)) if value.contains('/') => format!("{key}={HIDDEN}"),
        _ => setting.into(),
    }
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

    /// Hides each name that stands as a word of its own, and each `user@host`.
    pub fn text(&self, text: &str) -> String {
        let Some(secrets) = &self.0 else { return text.into() };
        let mut text =
            text.split(' ').map(|word| if word.contains('@') { HIDDEN } else { word }).join(" ");
        for name in &secrets.names {
            let lower = text.to_ascii_lowercase();
            for (at, _) in lower.rmatch_indices(name) {
                let (end, is_letter) = (at + name.len(), |c: char| c.is_ascii_alphabetic());
                if !lower[..at].ends_with(is_letter) && !lower[end..].starts_with(is_letter) {
                    text.replace_range(at..end, HIDDEN);
                }
            }
        }
        text
    }

    /// A kernel that someone has built may carry their name.
    pub fn machine(&self, machine: &mut Machine) {
        let texts = [&mut machine.kernel].into_iter().chain(&mut machine.kernel_build);
        texts.for_each(|text| *text = self.text(text));
        machine.host.iter_mut().for_each(|host| self.machine(host));
    }

    /// One within the working directory becomes relative. Of a private one, the last part is kept.
    pub fn path(&self, text: &str) -> String {
        let (Some(secrets), path) = (&self.0, Path::new(text)) else { return text.into() };
        let within = path.strip_prefix(&secrets.working_directory).ok();
        let within = within.filter(|_| secrets.working_directory.parent().is_some());
        self.text(&match (within, path.file_name()) {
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
        let is_address = value.contains("://")
            || value.split(['=', ':', ',']).any(|part| part.parse::<std::net::Ipv4Addr>().is_ok());
        if is_address || PRIVATE_KEYS.iter().any(|private| key.to_lowercase().contains(private)) {
            return format!("{}={HIDDEN}", self.path(key));
        }
        let parts = value.split_inclusive([':', ',', '=', ' ']).map(|part| self.path(part));
        format!("{}={}", self.path(key), parts.collect::<String>())
    }

    /// As `--variant` takes it.
    pub fn command(&self, words: &[String]) -> String {
        let mut owner = Owner::Launcher;
        let mut scrub = |word: &String| match Owner::of(word) {
            _ if self.0.is_none() || is_number(word) => word.clone(),
            _ if word.contains('=') && (owner != Owner::Unknown || word.starts_with("--")) => {
                self.setting(word)
            }
            // A short option may have its value attached.
            _ if word.starts_with("--")
                || (word.starts_with('-') && (word.len() == 2 || owner != Owner::Unknown)) =>
            {
                self.text(word)
            }
            Owner::Unknown if owner == Owner::Unknown && !word.starts_with(['/', '.']) => {
                match word.as_str() {
                    "ssh" | "sudo" => word.clone(),
                    _ => HIDDEN.into(),
                }
            }
            Owner::Unknown if owner == Owner::LocalTool && !word.contains('/') && word != "ssh" => {
                self.text(word)
            }
            own => {
                owner = if own == Owner::Unknown
                    && owner == Owner::LocalTool
                    && word.starts_with("/dev/")
                {
                    owner
                } else {
                    own
                };
                self.path(word)
            }
        };
        let needs_quotes = |word: &str| {
            word.is_empty() || word.contains(|c: char| c.is_whitespace() || "'\"\\#".contains(c))
        };
        let words = words.iter().map(&mut scrub);
        words
            .map(|word| if needs_quotes(&word) { shell_words::quote(&word).into() } else { word })
            .join(" ")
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
}
