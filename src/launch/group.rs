//! A process group that never outlives us. A signal to a child alone would spare what that has
//! started, such as the QEMU of a wrapper script or the compilers of a build.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use platform::process;

/// The group is killed when this is dropped.
pub struct ProcessGroup {
    leader: Option<Pid>,
    /// It kills the group when its input ends, which happens even if we die of SIGKILL.
    watcher: Child,
}

impl ProcessGroup {
    /// The child leads the group, since a program like `timeout` would leave any other.
    pub fn start(command: &mut Command) -> io::Result<(Child, Self)> {
        // We may die at any moment. So the watcher comes first, and the child itself tells it its id.
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", r#"read -r leader || exit; read -r end; kill -s KILL -- "-$leader""#]);
        sh.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, so that what kills ours spares it.
        let mut group = Self { leader: None, watcher: sh.process_group(0).spawn()? };
        let input = group.watcher.stdin.as_ref().expect("it was piped");
        process::write_id_to(command, input.as_fd());
        let child = command.process_group(0).spawn()?;
        group.leader = Some(Pid::from_raw(child.id() as i32));
        Ok((child, group))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            let _ = killpg(leader, Signal::SIGKILL);
        }
        let _ = self.watcher.kill();
        let _ = self.watcher.wait();
    }
}
