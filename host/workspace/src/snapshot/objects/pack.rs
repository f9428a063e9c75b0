//! Git's packs and their indexes, version 2, as gitformat-pack(5) defines them. Reeve writes no deltas.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use reeve_platform::SpaceMonitor;
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::id::{ID_BYTES, ObjectId, ObjectKind, copy_and_hash};

/// The object count follows it.
const PACK_SIGNATURE: &[u8] = b"PACK\0\0\0\x02";
/// The fan-out table follows it: for each first byte, how many ids start with that byte or a smaller one.
const INDEX_SIGNATURE: &[u8] = b"\xfftOc\0\0\0\x02";
const IDS_OFFSET: u64 = 8 + 256 * 4;
/// In an index, marks an offset that is in the table of 64-bit offsets.
const LARGE_OFFSET: u32 = 1 << 31;
const BUFFER_BYTES: usize = 256 << 10;

/// A pack and its index in temporary files, which are deleted when it is dropped.
pub struct StagedPack {
    pub name: String,
    pub pack: NamedTempFile,
    pub index: NamedTempFile,
}

pub struct PackWriter {
    directory: PathBuf,
    file: BufWriter<NamedTempFile>,
    space: SpaceMonitor,
    length: u64,
    /// Of the entry that is being written.
    crc: crc32fast::Hasher,
    entries: BTreeMap<ObjectId, IndexEntry>,
}

struct IndexEntry {
    offset: u64,
    crc: u32,
}

/// Writes an entry's header, and returns the writer for its content.
pub fn begin_entry<W: Write>(mut output: W, kind: ObjectKind, size: u64) -> io::Result<ZlibEncoder<W>> {
    let (mut byte, mut rest) = ((kind as u8) << 4 | (size & 0x0f) as u8, size >> 4);
    while rest > 0 {
        output.write_all(&[byte | 0x80])?;
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    output.write_all(&[byte])?;
    Ok(ZlibEncoder::new(output, Compression::fast()))
}

impl PackWriter {
    pub fn create(directory: &Path) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, NamedTempFile::new_in(directory)?);
        let header = [PACK_SIGNATURE, &[0; 4]].concat();
        file.write_all(&header)?;
        Ok(Self {
            directory: directory.into(),
            file,
            space: SpaceMonitor::new(directory),
            length: header.len() as u64,
            crc: crc32fast::Hasher::new(),
            entries: BTreeMap::new(),
        })
    }

    /// Appends the entry that `write` writes, under the id that it returns. Without an id, the entry is dropped.
    pub fn append(
        &mut self,
        write: impl FnOnce(&mut Self) -> io::Result<Option<ObjectId>>,
    ) -> io::Result<Option<ObjectId>> {
        let offset = self.length;
        let id = write(self)?;
        let crc = std::mem::take(&mut self.crc).finalize();
        if let Some(id) = id.filter(|id| !self.entries.contains_key(id)) {
            self.entries.insert(id, IndexEntry { offset, crc });
        } else {
            self.length = self.file.seek(SeekFrom::Start(offset))?;
            self.file.get_ref().as_file().set_len(offset)?;
        }
        Ok(id)
    }

    pub fn finish(self) -> io::Result<StagedPack> {
        let mut pack = self.file.into_inner()?;
        pack.seek(SeekFrom::Start(PACK_SIGNATURE.len() as u64))?;
        pack.write_all(&(self.entries.len() as u32).to_be_bytes())?;
        pack.rewind()?;
        let mut hasher = Sha1::new();
        copy_and_hash(&mut pack, io::sink(), &mut hasher)?;
        let checksum = hasher.finalize();
        pack.write_all(&checksum)?;

        let mut index = NamedTempFile::new_in(&self.directory)?;
        index.write_all(&encode_index(&self.entries, &checksum))?;
        Ok(StagedPack { name: format!("pack-{}", hex::encode(checksum)), pack, index })
    }
}

impl Write for PackWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.space.check_write(bytes.len() as u64)?;
        self.file.write_all(bytes)?;
        self.crc.update(bytes);
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn encode_index(entries: &BTreeMap<ObjectId, IndexEntry>, pack_checksum: &[u8]) -> Vec<u8> {
    let ids: Vec<_> = entries.keys().collect();
    let mut index = INDEX_SIGNATURE.to_vec();
    index.extend((0..=u8::MAX).flat_map(|byte| (ids.partition_point(|id| id.0[0] <= byte) as u32).to_be_bytes()));
    index.extend(ids.iter().flat_map(|id| id.0));
    index.extend(entries.values().flat_map(|entry| entry.crc.to_be_bytes()));
    let mut large_offsets = Vec::new();
    for &IndexEntry { offset, .. } in entries.values() {
        if offset < LARGE_OFFSET.into() {
            index.extend((offset as u32).to_be_bytes());
        } else {
            index.extend((LARGE_OFFSET | large_offsets.len() as u32).to_be_bytes());
            large_offsets.push(offset);
        }
    }
    index.extend(large_offsets.into_iter().flat_map(u64::to_be_bytes));
    index.extend(pack_checksum);
    index.extend(Sha1::digest(&index));
    index
}

/// The ids in a pack. They are read by first byte, so a lookup does not load the whole index of another project.
pub struct PackIndex {
    pub path: PathBuf,
    buckets: BTreeMap<u8, Vec<ObjectId>>,
}

impl PackIndex {
    pub fn new(path: PathBuf) -> Self {
        Self { path, buckets: BTreeMap::new() }
    }

    /// An index that cannot be read contains nothing.
    pub fn contains(&mut self, id: ObjectId) -> bool {
        let byte = id.0[0];
        let bucket = self.buckets.entry(byte).or_insert_with(|| read_ids(&self.path, byte..=byte).unwrap_or_default());
        bucket.binary_search(&id).is_ok()
    }

    pub fn read_all_ids(&self) -> io::Result<Vec<ObjectId>> {
        read_ids(&self.path, 0..=u8::MAX)
    }
}

fn read_ids(path: &Path, first_bytes: RangeInclusive<u8>) -> io::Result<Vec<ObjectId>> {
    let (mut file, mut header) = (File::open(path)?, [0; IDS_OFFSET as usize]);
    file.read_exact(&mut header)?;
    let (fan_out, _) = header[INDEX_SIGNATURE.len()..].as_chunks();
    let count_up_to = |byte: u8| u64::from(u32::from_be_bytes(fan_out[usize::from(byte)]));
    let start = first_bytes.start().checked_sub(1).map_or_default(count_up_to);
    let id_count = count_up_to(*first_bytes.end()).saturating_sub(start);

    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(IDS_OFFSET + start * ID_BYTES as u64))?;
    file.take(id_count * ID_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(ObjectId).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::{self, Git};

    #[test]
    fn git_reads_offsets_past_two_gibibytes() {
        let offsets = [12, 1 << 31, (1 << 31) - 1, 5 << 30];
        let entries = (1..).zip(offsets).map(|(byte, offset)| (ObjectId([byte; 20]), IndexEntry { offset, crc: 0 }));
        let index = encode_index(&entries.collect(), &[0; 20]);
        let listing = git::decode_line(
            Git::at(&std::env::temp_dir()).args(["show-index", "--object-format=sha1"]).run_with_input(&index).unwrap(),
        );
        let listed: Vec<u64> = listing.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
        assert_eq!(listed, offsets);
    }
}
