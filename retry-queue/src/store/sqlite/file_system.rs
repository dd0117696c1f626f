//! Refuses a file on a network share. WAL mode needs memory that all who use the file share, so two machines
//! would corrupt it.

use std::path::Path;

use crate::error::{Error, ErrorKind, Result};

/// This must not open the file, because closing any handle to it would release SQLite's locks.
pub(super) fn check_is_local(path: &Path) -> Result<()> {
    let directory = || Path::new(".").join(path).parent()?.canonicalize().ok();
    let Some(name) =
        path.canonicalize().ok().or_else(directory).and_then(|place| network_share(&place))
    else {
        return Ok(());
    };
    let message = format!(
        "it is on a network file system ({name}), where SQLite can lose or corrupt jobs: use a local disk, \
         or PostgreSQL"
    );
    Err(Error::new(ErrorKind::InvalidLocation, message))
}

#[cfg(target_os = "linux")]
fn network_share(place: &Path) -> Option<&'static str> {
    // The field is signed on some processors, and only its low half counts.
    #[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss)]
    named_by_magic(rustix::fs::statfs(place).ok()?.f_type as u32)
}

/// The numbers are those of `linux/magic.h`.
#[cfg(target_os = "linux")]
fn named_by_magic(magic: u32) -> Option<&'static str> {
    match magic {
        0x6969 => Some("NFS"),
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => Some("SMB"),
        _ => None,
    }
}

#[cfg(any(target_os = "macos", target_os = "freebsd"))]
fn network_share(place: &Path) -> Option<&'static str> {
    let name = rustix::fs::statfs(place).ok()?.f_fstypename.map(|byte| byte.to_ne_bytes()[0]);
    match name.split(|byte| *byte == 0).next()? {
        b"nfs" => Some("NFS"),
        b"smbfs" => Some("SMB"),
        _ => None,
    }
}

/// On Windows, the canonical path of a share or a mapped drive has this prefix.
#[cfg(not(any(target_os = "linux", target_os = "macos", target_os = "freebsd")))]
fn network_share(place: &Path) -> Option<&'static str> {
    place.to_string_lossy().starts_with(r"\\?\UNC\").then_some("a shared folder")
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn nfs_and_smb_are_told_from_local_file_systems() {
    let (nfs, cifs, smb2, ext4, overlay) = (0x6969, 0xFF53_4D42, 0xFE53_4D42, 0xEF53, 0x794C_7630);
    assert_eq!(
        [nfs, cifs, smb2, ext4, overlay].map(named_by_magic),
        [Some("NFS"), Some("SMB"), Some("SMB"), None, None]
    );
}
