//! Finds intact copies of objects.

use std::io;

use super::id::ObjectId;
use super::integrity::{verify_loose_object, verify_pack};
use super::pack::PackIndex;
use super::store::ObjectStore;

/// It verifies each pack once, so it serves one operation.
pub struct ObjectLookup<'a> {
    store: &'a ObjectStore,
    /// Packs that have had a match and are intact. The next object is likely to be in one of them.
    verified_packs: Vec<PackIndex>,
    other_packs: Vec<PackIndex>,
}

impl<'a> ObjectLookup<'a> {
    pub fn new(store: &'a ObjectStore) -> io::Result<Self> {
        let other_packs = store.list_pack_indexes()?.into_iter().map(PackIndex::new).collect();
        Ok(Self { store, verified_packs: Vec::new(), other_packs })
    }

    /// Whether the store has an intact copy on disk. A copy that cannot be verified does not count.
    pub fn contains(&mut self, id: ObjectId) -> bool {
        if self.verified_packs.iter_mut().any(|pack| pack.contains(id))
            || verify_loose_object(&self.store.loose_path(id), id).unwrap_or(false)
        {
            return true;
        }
        while let Some(position) = self.other_packs.iter_mut().position(|pack| pack.contains(id)) {
            let pack = self.other_packs.swap_remove(position);
            if verify_pack(&pack.path).unwrap_or(false) {
                self.verified_packs.push(pack);
                return true;
            }
        }
        false
    }
}
