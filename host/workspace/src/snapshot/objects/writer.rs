//! Adds objects to the store.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Mutex;

use reeve_platform::SpaceMonitor;

use super::id::{ObjectId, ObjectKind};
use super::lookup::ObjectLookup;
use super::pack::{PackWriter, begin_entry};
use super::store::{Object, ObjectStore};

/// A transaction within both limits is stored as loose objects. Any other is one pack, which needs fewer `fsync` calls.
const MAX_LOOSE_OBJECTS: usize = 64;
const MAX_LOOSE_BYTES: usize = 4 << 20;
/// A larger file is streamed.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;

/// A transaction, which threads can share. It skips objects of which the store has an intact copy. Dropped without
/// [`Self::commit`], it leaves no file behind.
pub struct ObjectWriter<'a> {
    store: &'a ObjectStore,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    lookup: ObjectLookup<'a>,
    added: HashSet<ObjectId>,
    buffered: Vec<Object>,
    pack: Option<PackWriter>,
}

impl State<'_> {
    fn contains(&mut self, id: ObjectId) -> bool {
        self.added.contains(&id) || self.lookup.contains(id)
    }

    fn has_buffer_space(&self, byte_count: usize) -> bool {
        self.buffered.len() < MAX_LOOSE_OBJECTS
            && self.buffered.iter().map(|object| object.content.len()).sum::<usize>() + byte_count <= MAX_LOOSE_BYTES
    }
}

impl<'a> ObjectWriter<'a> {
    pub fn new(store: &'a ObjectStore) -> io::Result<Self> {
        let state =
            State { lookup: ObjectLookup::new(store)?, added: HashSet::new(), buffered: Vec::new(), pack: None };
        Ok(Self { store, state: Mutex::new(state) })
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.state.lock().unwrap().contains(id)
    }

    pub fn write_object(&self, kind: ObjectKind, content: Vec<u8>) -> io::Result<ObjectId> {
        let id = ObjectId::compute(kind, &content);
        let mut state = self.state.lock().unwrap();
        if !state.contains(id) {
            state.added.insert(id);
            if state.has_buffer_space(content.len()) {
                state.buffered.push(Object { id, kind, content });
            } else {
                drop(state);
                self.append_object(&Object { id, kind, content })?;
            }
        }
        Ok(id)
    }

    /// Stores what it reads, even if the file is rewritten meanwhile.
    pub fn write_file(&self, mut file: File) -> io::Result<ObjectId> {
        let size = file.metadata()?.len();
        if size <= MAX_BUFFERED_BYTES {
            let mut content = Vec::with_capacity(size as usize);
            file.take(MAX_BUFFERED_BYTES).read_to_end(&mut content)?;
            return self.write_object(ObjectKind::Blob, content);
        }
        if let Some(id) = ObjectId::copy_blob(size, &file, io::sink())?.filter(|&id| self.contains(id)) {
            return Ok(id);
        }
        file.rewind()?;
        let id = self.append_entry(|pack| {
            let mut entry = begin_entry(pack, ObjectKind::Blob, size)?;
            let id = ObjectId::copy_blob(size, &file, &mut entry)?;
            entry.finish().map(|_| id)
        })?;
        // An entry begins with its size, so a file that shrinks while it is read has to be copied first.
        id.map_or_else(|| self.write_file(self.copy_to_temporary_file(file, size)?), Ok)
    }

    fn copy_to_temporary_file(&self, mut file: File, max_size: u64) -> io::Result<File> {
        let directory = self.store.temporary_directory();
        SpaceMonitor::new(&directory).check_write(max_size)?;
        let mut copy = tempfile::tempfile_in(directory)?;
        file.rewind()?;
        io::copy(&mut file.take(max_size), &mut copy)?;
        copy.rewind().map(|()| copy)
    }

    /// Compresses outside the lock.
    fn append_object(&self, Object { id, kind, content }: &Object) -> io::Result<()> {
        let mut entry = begin_entry(Vec::new(), *kind, content.len() as u64)?;
        entry.write_all(content)?;
        let entry = entry.finish()?;
        self.append_entry(|pack| pack.write_all(&entry).map(|()| Some(*id))).map(drop)
    }

    fn append_entry(
        &self,
        write: impl FnOnce(&mut PackWriter) -> io::Result<Option<ObjectId>>,
    ) -> io::Result<Option<ObjectId>> {
        let state = &mut *self.state.lock().unwrap();
        let pack = match &mut state.pack {
            Some(pack) => pack,
            empty => empty.insert(PackWriter::create(&self.store.temporary_directory())?),
        };
        let id = pack.append(write)?;
        state.added.extend(id);
        Ok(id)
    }

    /// When it returns, every object is on disk.
    pub fn commit(mut self) -> io::Result<()> {
        let state = self.state.get_mut().unwrap();
        let buffered = std::mem::take(&mut state.buffered);
        if state.pack.is_some() {
            buffered.iter().try_for_each(|object| self.append_object(object))?;
        }
        match self.state.into_inner().unwrap().pack {
            Some(pack) => self.store.install_pack(pack.finish()?),
            None => self.store.install_loose_objects(&buffered),
        }
    }
}
