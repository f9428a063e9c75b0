//! The on-disk format of an overlay's upper layer, as Linux reads it with the `userxattr` option.

use std::fs::Metadata;
use std::io;
use std::path::Path;

cfg_select! {
    target_os = "linux" => {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};

        use rustix::fs::{self, FileType, Mode, XattrFlags};

        const OPAQUE: &str = "user.overlay.opaque";

        /// A whiteout hides the lower layer's entry of the same name.
        pub fn create_whiteout(path: &Path) -> io::Result<()> {
            Ok(fs::mknodat(fs::CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
        }

        pub fn is_whiteout(metadata: &Metadata) -> bool {
            metadata.file_type().is_char_device() && metadata.rdev() == 0
        }

        /// An opaque directory hides all entries of the lower layer's directory of the same name.
        pub fn set_opaque(directory: &Path) -> io::Result<()> {
            Ok(fs::lsetxattr(directory, OPAQUE, b"y", XattrFlags::empty())?)
        }

        pub fn is_opaque(directory: &Path) -> bool {
            fs::lgetxattr(directory, OPAQUE, &mut [0_u8; 1]).is_ok()
        }

        /// Removes the extended attributes that its owner can remove, the overlay's among them.
        pub fn clear_attributes(path: &Path) {
            let mut names = vec![0_u8; 64 << 10];
            let length = fs::llistxattr(path, &mut names[..]).unwrap_or(0);
            for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
                let _ = fs::lremovexattr(path, name);
            }
        }

        /// An overlay does not show what is mounted inside its lower layer.
        pub fn has_mount_below(directory: &Path) -> bool {
            let escaped = [('\\', r"\134"), (' ', r"\040"), ('\t', r"\011"), ('\n', r"\012")]
                .iter()
                .fold(format!("{}/", directory.display()), |path, (from, to)| path.replace(*from, to));
            let Ok(table) = std::fs::read("/proc/self/mountinfo") else { return true };
            let table = String::from_utf8_lossy(&table);
            table.lines().filter_map(|line| line.split(' ').nth(4)).any(|point| point.starts_with(&escaped))
        }
    }
    _ => {
        pub fn create_whiteout(_path: &Path) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn is_whiteout(_metadata: &Metadata) -> bool {
            false
        }

        pub fn set_opaque(_directory: &Path) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn is_opaque(_directory: &Path) -> bool {
            false
        }

        pub fn clear_attributes(_path: &Path) {}

        pub fn has_mount_below(_directory: &Path) -> bool {
            true
        }
    }
}
