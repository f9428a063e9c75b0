//! Prepares a copy to be an overlay's upper layer, with the live project as the lower one.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use bstr::{BString, ByteSlice, ByteVec};
use reeve_platform::overlay::{clear_attributes, create_whiteout, is_opaque, is_whiteout, set_opaque};
use serde::{Deserialize, Serialize};

use super::files::{create_parents, is_real_directory};
use crate::listing::{is_within, join_name, list_parents, to_path};

#[derive(Default, Serialize, Deserialize)]
pub struct Overlay {
    /// The ignored paths that show through. With none, no overlay is needed.
    pub shown: BTreeSet<BString>,
    /// Paths inside those that do not show: listed files, which the copy has, and what the worker may not read.
    pub withheld: BTreeSet<BString>,
}

impl Overlay {
    /// The directories whose entries come from both layers, because a shown path is below them.
    fn list_merged(&self) -> BTreeSet<&[u8]> {
        self.shown.iter().flat_map(|name| list_parents(name).chain([&b""[..]])).collect()
    }

    /// Hides all of `project` but the shown paths, and `deleted` among those. `hidden_names` are hidden in merged
    /// directories even if the user creates them later.
    pub fn seal<'a>(
        &'a self,
        files: &Path,
        project: &Path,
        deleted: impl Iterator<Item = &'a BString>,
        hidden_names: &[&str],
    ) -> io::Result<()> {
        for name in &self.shown {
            create_parents(files, name)?;
        }
        let merged = self.list_merged();
        for &directory in merged.iter().filter(|directory| is_real_directory(files, directory)) {
            clear_attributes(&to_path(files, directory));
            let list_names = |root| to_path(root, directory).read_dir().into_iter().flatten().flatten();
            let names = list_names(files)
                .chain(list_names(project))
                .map(|entry| Vec::from_os_str_lossy(&entry.file_name()).into_owned());
            for name in names.chain(hidden_names.iter().map(|&name| name.into())).collect::<BTreeSet<_>>() {
                let name = join_name(directory, &name);
                if !merged.contains(&name[..]) && !self.shown.contains(&name) {
                    mask_path(&to_path(files, &name))?;
                }
            }
        }
        let masked: BTreeSet<_> =
            deleted.chain(&self.withheld).filter(|name| is_within(&self.shown, name)).cloned().collect();
        for name in &masked {
            // Below a masked directory nothing shows, and a whiteout there would be listed as a file.
            if !list_parents(name).any(|parent| masked.contains(parent.as_bstr())) && create_parents(files, name)? {
                mask_path(&to_path(files, name))?;
            }
        }
        Ok(())
    }

    /// The shown paths that no longer show in a sealed copy, since they or their parents were removed or replaced.
    pub fn list_removed(&self, files: &Path, project: &Path) -> Vec<BString> {
        let is_masked = |name: &[u8]| {
            let path = to_path(files, name);
            path.symlink_metadata().is_ok_and(|metadata| match metadata.is_dir() {
                true => is_opaque(&path),
                false => is_whiteout(&metadata) || to_path(project, name).is_dir(),
            })
        };
        self.shown.iter().filter(|name| list_parents(name).chain([&name[..]]).any(is_masked)).cloned().collect()
    }
}

/// Keeps the lower layer from showing at `path`.
fn mask_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => set_opaque(path),
        Ok(_) => Ok(()),
        Err(_) => create_whiteout(path),
    }
}
