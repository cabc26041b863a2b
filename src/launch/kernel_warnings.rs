//! Finds warnings, lockdep reports and stalls in Linux's log.
//!
//! The log names programs, hardware and the builder's directories. So only a function and the end
//! of a source line are taken from it.

use platform::kernel_log::KernelLog;

use crate::model::fault::{Check, Fault, FaultKind};

/// How each report begins, and what it is called. The first that fits counts.
const REPORTS: [(&str, &str); 15] = [
    ("WARNING: CPU: ", "a WARN"),
    ("WARNING: possible ", "a lockdep report"),
    ("WARNING: inconsistent lock state", "a lockdep report"),
    ("WARNING: suspicious RCU usage", "a lockdep report"),
    ("WARNING: bad unlock balance", "a lockdep report"),
    ("WARNING: held lock freed", "a lockdep report"),
    ("WARNING: lock held when", "a lockdep report"),
    ("[ BUG: Invalid wait context", "a lockdep report"),
    ("watchdog: BUG: soft lockup", "a stall"),
    ("rcu: INFO: rcu_", "a stall"),
    ("INFO: task ", "a hung task"),
    ("BUG: KASAN", "a KASAN report"),
    ("UBSAN: ", "a UBSAN report"),
    ("BUG: ", "a BUG"),
    ("kernel BUG at ", "a BUG"),
];
/// The frames that print a report, and so are not its cause.
const REPORTERS: [&str; 10] = [
    "dump_",
    "show_",
    "print_",
    "__might_",
    "lockdep_",
    "__schedule",
    "schedule",
    "rcu_",
    "nmi_",
    "ubsan_",
];
/// The bits for a machine check, a bad page, an oops, a WARN and a soft lockup.
const GRAVE_TAINTS: [(u32, char); 5] = [(4, 'M'), (5, 'B'), (7, 'D'), (9, 'W'), (14, 'L')];

pub struct KernelWarnings {
    log: KernelLog,
    taint: u64,
}

impl KernelWarnings {
    pub fn since_boot() -> Self {
        Self { log: KernelLog::open(), taint: 0 }
    }

    pub fn forget(&mut self) {
        self.log.skip_to_the_end();
        self.taint = self.log.taint().unwrap_or_default();
    }

    /// Those since the last call, and what could be read.
    pub fn take(&mut self) -> (Vec<Fault>, Vec<Check>) {
        let mut faults = Vec::new();
        let mut checked = Vec::new();
        // The taint comes after its message.
        let taint = self.log.taint();
        if let Some(messages) = self.log.news() {
            faults = find(&messages);
            checked.push(Check::KernelLog);
        }
        if let Some(taint) = taint {
            checked.push(Check::KernelTaint);
            for (bit, letter) in GRAVE_TAINTS {
                if (taint & !self.taint) >> bit & 1 == 1 && faults.is_empty() {
                    let reason = format!("the kernel became tainted with {letter}");
                    faults.push(Fault::new(FaultKind::KernelWarning, reason));
                }
            }
            self.taint = self.log.taint().unwrap_or(taint);
        }
        (faults, checked)
    }
}

fn title(message: &str) -> Option<&'static str> {
    // Later kernels put the source line first.
    if message.starts_with("WARNING: ") && message.contains(", CPU#") {
        return Some("a WARN");
    }
    REPORTS.iter().find(|(start, _)| message.starts_with(start)).map(|&(_, title)| title)
}

fn find(messages: &[String]) -> Vec<Fault> {
    let mut faults = Vec::new();
    for report in messages.chunk_by(|_, next| title(next).is_none()) {
        let Some(title) = title(&report[0]) else { continue };
        let mut reason = format!("the kernel logged {title}");
        // A question mark is the unwinder's guess.
        let sure = report.iter().filter(|message| !message.trim_start().starts_with('?'));
        if let Some(function) = sure.flat_map(|message| message.split(' ')).find_map(function) {
            reason += &format!(" in {function}");
        }
        if let Some(line) =
            report.iter().take(5).flat_map(|one| one.split(' ')).find_map(source_line)
        {
            reason += &format!(" ({line})");
        }
        let fault = Fault::new(FaultKind::KernelWarning, reason);
        if !faults.contains(&fault) {
            faults.push(fault);
        }
    }
    faults
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// From `name+0x1a/0x2b0`, which may follow a segment and have a compiler's suffix.
fn function(word: &str) -> Option<&str> {
    let name = word.split_once("+0x")?.0.rsplit(':').next()?.split('.').next()?;
    (is_name(name) && !REPORTERS.iter().any(|start| name.starts_with(start))).then_some(name)
}

/// From `fs/eventpoll.c:1204`. Of a path that leads out of the tree, only the file's name is kept.
fn source_line(word: &str) -> Option<String> {
    let (path, rest) = word.split_once(':')?;
    let number: u32 = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    let mut path = path.trim_start_matches("./");
    if path.starts_with(['/', '.']) {
        path = path.rsplit('/').next()?;
    }
    let is_source = [".c", ".h", ".rs"].iter().any(|ending| path.ends_with(ending));
    (is_source && path.split('/').all(is_name)).then(|| format!("{path}:{number}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn reasons(log: &str) -> Vec<String> {
        let messages: Vec<String> = log.lines().map(String::from).collect();
        find(&messages).into_iter().map(|fault| fault.reason).collect()
    }

    #[test]
    fn a_report_gives_its_function_and_its_line_and_nothing_else() {
        for (log, expected) in [
            (
                "WARNING: CPU: 0 PID: 61 at fs/eventpoll.c:1204 ep_poll_callback+0x2a/0x1f0\nComm: secret",
                "a WARN in ep_poll_callback (fs/eventpoll.c:1204)",
            ),
            (
                "WARNING: /home/secret/linux/kernel/futex/core.c:7 at futex_hash.isra.0+0x1/0x2, CPU#0: secret/9",
                "a WARN in futex_hash (core.c:7)",
            ),
            (
                "WARNING: possible circular locking dependency detected\n6.12.0-secret #1 Not tainted\n\
                 ffff8881 (&ep->mtx){+.+.}-{3:3}, at: do_epoll_wait+0x10/0x20",
                "a lockdep report in do_epoll_wait",
            ),
            (
                "watchdog: BUG: soft lockup - CPU#0 stuck for 26s! [secret:61]\nRIP: 0010:futex_wake+0x4/0x9",
                "a stall in futex_wake",
            ),
            (
                "BUG: sleeping function called from invalid context at ipc/sem.c:20\n \
                 dump_stack_lvl+0x4/0x9\n ? guess+0x1/0x2\n __do_semtimedop+0x4/0x9",
                "a BUG in __do_semtimedop (ipc/sem.c:20)",
            ),
        ] {
            assert_eq!(reasons(log), [format!("the kernel logged {expected}")]);
        }
    }

    #[test]
    fn ordinary_messages_are_no_fault_and_a_repeated_report_is_one() {
        let boot = "Spectre V2 : WARNING: Unprivileged eBPF is enabled\nrcu: Hierarchical RCU implementation.\n\
                    WARNING: The mand mount option is being deprecated";
        assert!(reasons(boot).is_empty());
        assert_eq!(reasons(&"WARNING: CPU: 1 PID: 2 at a.c:1 f+0x1/0x2\n".repeat(3)).len(), 1);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_message_gives_a_plain_reason(rest in r"(\PC{0,6}(\+0x|\.c:1|/| |\n)){0,12}") {
            for reason in reasons(&format!("BUG: {rest}")) {
                prop_assert!(reason.chars().all(|c| c.is_ascii_alphanumeric() || " _-./:()".contains(c)));
            }
        }
    }
}
