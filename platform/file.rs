//! Creates a file that is never seen empty, even if its maker is killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Fails if the path exists. Where the system cannot name a file after writing
/// it, the file is empty for an instant.
pub fn create_whole(path: &Path, contents: &[u8]) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = write_then_name(path, contents) {
        return Ok(file);
    }
    let mut file = File::create_new(path)?;
    if let Err(error) = file.write_all(contents) {
        let _ = fs::remove_file(path);
        return Err(error);
    }
    Ok(file)
}

#[cfg(target_os = "linux")]
fn write_then_name(path: &Path, contents: &[u8]) -> io::Result<File> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    use nix::fcntl::{AT_FDCWD, AtFlags};

    let directory = Path::new(".").join(path.parent().unwrap_or(path));
    let mut file =
        File::options().read(true).write(true).custom_flags(libc::O_TMPFILE).open(directory)?;
    file.write_all(contents)?;
    let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
    nix::unistd::linkat(AT_FDCWD, &*unnamed, AT_FDCWD, path, AtFlags::AT_SYMLINK_FOLLOW)?;
    Ok(file)
}
