//! Deletes the objects that no snapshot needs.
//!
//! Every needed object has a copy on disk at each step. Deletions come first, since they need no free space. Git only
//! reads the store, so a git process that outlives a killed service does no harm.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use bstr::ByteSlice;
use reeve_model::Snapshot;
use reeve_platform::remove_tree;

use super::id::ObjectId;
use super::integrity::{verify_loose_object, verify_pack};
use super::pack::{PackIndex, StagedPack};
use super::store::{ObjectStore, list_directory, open_temporary_file};
use crate::git;

/// Nothing else may write to the store meanwhile.
pub fn collect_garbage(store: &ObjectStore, roots: &[Snapshot]) -> io::Result<()> {
    let mut loose_ids = Vec::new();
    for (path, id) in store.list_loose_files()? {
        match id {
            Some(id) if verify_loose_object(&path, id)? => loose_ids.push(id),
            _ => remove_tree(&path)?,
        }
    }
    // A rebuild needs free space, so its failure matters only if a pack without an index may have needed objects.
    let rebuilt = store.rebuild_pack_indexes();
    // `uncovered` has the needed objects for which no copy has been chosen yet.
    let ReachableObjects { ids: mut uncovered, missing } = find_reachable_objects(store, roots)?;
    if !missing.is_empty() {
        rebuilt?;
    }
    for id in loose_ids.into_iter().filter(|id| !uncovered.remove(id)) {
        fs::remove_file(store.loose_path(id))?;
    }

    let (mut partly_needed, mut damaged) = (Vec::new(), Vec::new());
    for index in store.list_pack_indexes()?.into_iter().map(PackIndex::new) {
        if !verify_pack(&index.path)? {
            damaged.push(index);
            continue;
        }
        let ids = index.read_all_ids()?;
        if !ids.iter().any(|id| uncovered.contains(id)) {
            fs::remove_file(&index.path)?;
        } else if ids.iter().all(|id| uncovered.contains(id)) {
            take_uncovered(&mut uncovered, ids);
        } else {
            partly_needed.push(index);
        }
    }
    remove_unindexed_files(store)?;

    for index in partly_needed {
        let ids = take_uncovered(&mut uncovered, index.read_all_ids()?);
        if !ids.is_empty() {
            repack_objects(store, &ids)?;
        }
        fs::remove_file(&index.path)?;
        fs::remove_file(index.path.with_extension("pack"))?;
    }
    // Git can still read most objects of some damaged packs.
    for index in damaged {
        if !index.read_all_ids().unwrap_or_default().iter().any(|id| uncovered.contains(id))
            && !verify_pack(&index.path)?
        {
            fs::remove_file(&index.path)?;
        }
    }
    remove_unindexed_files(store)
}

fn take_uncovered(uncovered: &mut HashSet<ObjectId>, ids: Vec<ObjectId>) -> Vec<ObjectId> {
    ids.into_iter().filter(|id| uncovered.remove(id)).collect()
}

/// The objects that some snapshots refer to.
pub struct ReachableObjects {
    ids: HashSet<ObjectId>,
    /// Those of `ids` that git cannot find. What a missing tree refers to is unknown.
    pub missing: Vec<ObjectId>,
}

pub fn find_reachable_objects(store: &ObjectStore, roots: &[Snapshot]) -> io::Result<ReachableObjects> {
    let options = ["--objects", "--no-object-names", "--missing=print", "--ignore-missing", "--stdin"];
    let input: String = roots.iter().map(|Snapshot(id)| format!("{id}\n")).collect();
    let output = store.git().args(["rev-list"]).args(options).run_with_input(input.as_bytes())?;
    let (mut ids, mut missing) = (HashSet::new(), Vec::new());
    for line in output.lines() {
        let id = line.trim_prefix(b"?").to_str_lossy().parse()?;
        ids.insert(id);
        missing.extend(line.starts_with(b"?").then_some(id));
    }
    for Snapshot(root) in roots {
        let id = root.parse()?;
        missing.extend(ids.insert(id).then_some(id));
    }
    Ok(ReachableObjects { ids, missing })
}

/// Packs without an index, and whatever else is in their directory.
fn remove_unindexed_files(store: &ObjectStore) -> io::Result<()> {
    let is_indexed = |path: &Path| {
        path.extension().is_some_and(|extension| extension == "pack" || extension == "idx")
            && path.with_extension("idx").exists()
    };
    let paths = list_directory(&store.pack_directory())?;
    paths.iter().filter(|path| !is_indexed(path)).try_for_each(|path| remove_tree(path))
}

/// Git copies the entries without compressing them again, into an object directory of its own.
fn repack_objects(store: &ObjectStore, ids: &[ObjectId]) -> io::Result<()> {
    let scratch = store.create_scratch_directory()?;
    fs::create_dir(scratch.path().join("info"))?;
    fs::write(scratch.path().join("info/alternates"), "../../objects\n")?;
    let git = store.git().env("GIT_OBJECT_DIRECTORY", scratch.path()).args(["pack-objects", "--quiet", "--window=0"]);
    let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
    let name =
        format!("pack-{}", git::decode_line(git.args([scratch.path().join("pack")]).run_with_input(input.as_bytes())?));
    let open = |extension| open_temporary_file(scratch.path().join(&name).with_extension(extension));
    let (pack, index) = (open("pack")?, open("idx")?);
    store.install_pack(StagedPack { name, pack, index })
}
