//! Other machines, played by an sshd that the test starts on loopback with keys of its own.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Ended, Sandbox, TAG, WAITBENCH, assert_says};
use crate::watch::{eventually, isolated, pid, semaphore_sets};

const CASE: &str = "pingpong --primitive sysv-sem --set workers=processes --set placement=same-cpu";

struct Host {
    /// Where its sessions live, so that what they leave can be found.
    home: Sandbox,
    sshd: Child,
    port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Host {
    fn start() -> Self {
        let (home, port) = (Sandbox::new(), free_port());
        let path = home.directory().display();
        home.ok("ssh-keygen -q -t ed25519 -N '' -f key");
        // As root, sshd wants this directory. The mount is private to the test.
        home.sh("[ -d /run/sshd ] || { mount -t tmpfs none /run && mkdir /run/sshd; }");
        home.write(
            "config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {path}/key\nAuthorizedKeysFile {path}/key.pub\n\
                 PidFile none\nStrictModes no\nUsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
                 SetEnv {TAG}={path} TMPDIR={path}/tmp\n"
            ),
        );
        let sshd = home
            .command("exec $(command -v sshd) -D -e -f $PWD/config")
            .env_remove(TAG)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("sshd listened", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { home, sshd, port }
    }

    fn ssh_to(&self, port: u16) -> String {
        format!(
            "ssh -F none -i {} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error -p {port} 127.0.0.1",
            self.home.path("key").display()
        )
    }

    fn ssh(&self) -> String {
        self.ssh_to(self.port)
    }

    fn is_measuring(&self) -> bool {
        let is_trial = |id| {
            std::fs::read_to_string(format!("/proc/{id}/cmdline"))
                .is_ok_and(|line| line.contains("\0trial\0"))
        };
        self.home.processes().iter().any(|process| is_trial(process.id))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn a_remote_variant_has_its_own_record_and_its_name_stays_private() {
    isolated(|sandbox| {
        let (host, cpu) =
            (Host::start(), waitbench::affinity::allowed().unwrap().first().unwrap().0);
        let far = format!("{} taskset -c {cpu} {WAITBENCH}", host.ssh());
        let report = sandbox.measure(&format!(
            "pingpong --primitive poll --rounds 2 --variant near=waitbench --variant 'far={far}'"
        ));
        assert_eq!(report.medians("workers=threads placement=same-cpu", "ns_per_op").len(), 2);
        assert_says(&report.caveats(), "in far, cross-core needs two cores");
        assert!(!sandbox.read("run.jsonl").contains("127.0.0.1"));
        host.home.assert_nothing_is_left();

        let down = format!("waitbench run --variant 'far={} waitbench'", host.ssh_to(free_port()));
        sandbox.sh(&down).exits(2).complains("Connection refused");
    });
}

#[test]
#[ignore = "needs root and sshd"]
fn a_cut_connection_keeps_the_finished_rounds_and_ends_the_remote_workers() {
    isolated(|sandbox| {
        let host = Host::start();
        let run =
            sandbox.start(&format!("{CASE} --time 2m --variant 'far={} {WAITBENCH}'", host.ssh()));
        sandbox.await_lines("trial", 3);
        kill(sandbox.descendant(pid(&run), 1).unwrap(), Signal::SIGKILL).unwrap();
        Ended::from(run.wait_with_output().unwrap()).exits(3).complains("connection dropped");
        assert!(
            sandbox.json("report run.jsonl").rows("", "ns_per_op")[0]["rounds"].as_u64().unwrap()
                >= 3
        );
        host.home.assert_nothing_is_left();
        assert!(semaphore_sets().is_empty());
    });
}

fn fleet(arguments: &str) -> String {
    format!("exec env HOME=$PWD $SOURCE/tools/fleet.sh hosts {WAITBENCH} out {CASE} {arguments}")
}

#[test]
#[ignore = "needs root, sshd and GNU parallel"]
fn a_dead_host_costs_the_fleet_only_its_own_results() {
    isolated(|sandbox| {
        let [one, two] = [Host::start(), Host::start()];
        sandbox.write(
            "hosts",
            format!(
                "# a comment\nfirst={}\n{}\n{}\n",
                one.ssh(),
                one.ssh_to(free_port()),
                two.ssh()
            ),
        );
        let variants = "--rounds 6 --variant a=waitbench --variant \"b=env 'X={} y' waitbench\"";
        sandbox.sh(&fleet(variants)).exits(3).complains("host2: failed");
        let comparison = sandbox.json("compare --by variant out");
        let machines: Vec<_> =
            comparison.rows("", "ns_per_op").iter().map(|row| row["machine"].clone()).collect();
        assert_eq!(machines, ["first", "host3"]);
        for host in [one, two] {
            host.home.assert_nothing_is_left();
        }
    });
}

#[test]
#[ignore = "needs root, sshd and GNU parallel"]
fn a_host_that_the_fleet_loses_cleans_up_after_itself() {
    isolated(|sandbox| {
        let host = Host::start();
        sandbox.write("hosts", host.ssh());
        let run = sandbox.command(&fleet("--time 5m")).spawn().unwrap();
        eventually("the host measured", || host.is_measuring().then_some(()));
        let is_ssh = |id| {
            std::fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name == "ssh\n")
        };
        kill(
            sandbox.processes().iter().find(|process| is_ssh(process.id)).unwrap().id,
            Signal::SIGKILL,
        )
        .unwrap();
        Ended::from(run.wait_with_output().unwrap()).exits(3).complains("host1: failed");
        host.home.assert_nothing_is_left();
        assert!(semaphore_sets().is_empty());
    });
}

/// An `ssh` that notes its arguments, and plays a host with this login shell.
fn fake_ssh(sandbox: &Sandbox, shell: &str) -> &'static str {
    let script = format!(
        "#!/bin/sh\nshift 6\nwhile [ $# -gt 1 ]; do printf '<%s>' \"$1\" >> logins; shift; done\nexec {shell} -c \"$1\"\n"
    );
    sandbox.write("ssh", script);
    "chmod +x ssh; rm -rf logins out; PATH=$PWD:$PATH;"
}

#[test]
#[ignore = "needs GNU parallel and tcsh"]
fn the_fleet_reaches_a_host_whose_login_shell_is_csh() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "me@one");
    let odd = "--rounds 1 --variant \"it's!=env 'X=a\\\\n\nb' waitbench\"";
    sandbox.ok(&format!("{} {}", fake_ssh(&sandbox, "tcsh"), fleet(odd)));
    assert_eq!(sandbox.json("report out").rows("", "ns_per_op")[0]["variant"], "it's!");
}

#[test]
#[ignore = "needs GNU parallel"]
fn hosts_files_are_read_as_people_write_them() {
    let sandbox = Sandbox::new();
    let run = format!("{} {}", fake_ssh(&sandbox, "sh"), fleet("--rounds 1"));
    for (hosts, label, login) in [
        ("\u{feff}me@one\n", "host1", "<me@one>"),
        ("# none\r\n\r\n\tme@one  # the big box\r\n", "host1", "<me@one>"),
        ("  big=ssh me@two\r", "big", "<me@two>"),
        ("big = ssh me@two\n", "big", "<me@two>"),
        ("big = ssh -i \"my #key\" -o 'A=$(b)' me@two", "big", "<-i><my #key><-o><A=$(b)><me@two>"),
    ] {
        sandbox.write("hosts", hosts);
        assert_says(&sandbox.ok(&run), &format!("{label}: out/"));
        assert_eq!(sandbox.read("logins"), login);
    }
    let utf_16 = "\u{feff}big = ssh me@two\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    sandbox.write("hosts", utf_16.collect::<Vec<u8>>());
    assert_says(&sandbox.ok(&run), "big: out/");
    for (hosts, reason) in [
        ("me@one me@two", "must be an ssh command"),
        ("ssh 'one", "not closed"),
        ("big=", "names no host"),
        ("#", "lists no host"),
    ] {
        sandbox.write("hosts", hosts);
        sandbox.sh(&run).exits(2).complains(reason);
    }
}

#[test]
#[ignore = "needs bmake"]
fn bsd_make_runs_the_same_commands() {
    let sandbox = Sandbox::new();
    for target in [
        "boot RUN=pingpong",
        "fleet HOSTS=h OUT=o",
        "fleet HOSTS=h BINARY=b",
        "dist",
        "compare BASE=a NEW=b",
    ] {
        let commands = |make| {
            sandbox.ok(&format!(
                "cd $SOURCE && MAKEFLAGS= {make} -s -n {target} | tr -d '\\\\\\n\\t '"
            ))
        };
        assert_eq!(commands("bmake"), commands("make"));
    }
}
