//! Finds the code objects in a file: offload bundles, compressed or not, also within host objects and archives.

use std::borrow::Cow;
use std::io::Read;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use super::{Error, Result, fail};

const ELF: &[u8] = b"\x7fELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const OFFLOAD_BINARY: &[u8] = b"\x10\xff\x10\xad";
const BITCODE: &[u8] = b"BC\xc0\xde";
const MAGICS: [&[u8]; 5] = [ELF, ARCHIVE, BUNDLE, COMPRESSED, OFFLOAD_BINARY];

/// An archive of host objects with compressed bundles has a depth of four.
const MAX_DEPTH: u32 = 6;
const MAX_UNPACKED: u64 = 4 << 30;

/// A code object within a file.
pub struct Image<'a> {
    /// The ELF file.
    pub bytes: Cow<'a, [u8]>,
    /// Whether it is only a part of the file.
    pub is_embedded: bool,
}

/// Whether the file begins as an object, an archive or a bundle does.
pub fn is_binary(bytes: &[u8]) -> bool {
    MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

/// The AMD GPU code objects in a file. There is at least one.
pub fn code_objects(bytes: &[u8]) -> Result<Vec<Image<'_>>> {
    let mut finder = Finder { images: Vec::new(), has_bitcode: false };
    finder.add(bytes, 0)?;
    match finder {
        Finder { images, .. } if !images.is_empty() => Ok(images),
        Finder { has_bitcode: true, .. } => fail("its GPU code is still LLVM bitcode; link it first"),
        _ => fail("it holds no code for an AMD GPU"),
    }
}

struct Finder<'a> {
    images: Vec<Image<'a>>,
    has_bitcode: bool,
}

fn cut_off() -> Error {
    Error("an offload bundle is damaged or cut off".into())
}

fn part(bytes: &[u8], offset: u64, size: u64) -> Result<&[u8]> {
    let range = usize::try_from(offset).ok().zip(offset.checked_add(size).and_then(|end| usize::try_from(end).ok()));
    range.and_then(|(start, end)| bytes.get(start..end)).ok_or_else(cut_off)
}

/// A little-endian number of `size` bytes.
fn number(bytes: &[u8], offset: u64, size: u64) -> Result<u64> {
    Ok(part(bytes, offset, size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl<'a> Finder<'a> {
    fn add(&mut self, mut bytes: &'a [u8], depth: u32) -> Result<()> {
        if depth > MAX_DEPTH {
            return fail(format!("it nests containers more than {MAX_DEPTH} deep"));
        }
        self.has_bitcode |= bytes.starts_with(BITCODE);
        if bytes.starts_with(ELF) {
            return self.add_elf(bytes, depth);
        }
        if bytes.starts_with(ARCHIVE) {
            return ArchiveFile::parse(bytes)?
                .members()
                .try_for_each(|member| self.add(member?.data(bytes)?, depth + 1));
        }
        // A linker joins the bundles of its inputs, with zeros between them.
        loop {
            let size = match () {
                _ if bytes.starts_with(BUNDLE) => self.add_bundle(bytes, depth)?,
                _ if bytes.starts_with(COMPRESSED) => self.add_compressed(bytes, depth)?,
                _ if bytes.starts_with(OFFLOAD_BINARY) => self.add_offload_binary(bytes, depth)?,
                _ => return Ok(()),
            };
            let rest = bytes.get(size.max(4) as usize..).ok_or_else(cut_off)?;
            let next = [BUNDLE, COMPRESSED, OFFLOAD_BINARY];
            bytes = &rest
                [(0..rest.len()).find(|&at| next.iter().any(|it| rest[at..].starts_with(it))).unwrap_or(rest.len())..];
        }
    }

    fn add_elf(&mut self, bytes: &'a [u8], depth: u32) -> Result<()> {
        if number(bytes, 18, 2).ok() == Some(object::elf::EM_AMDGPU.into()) {
            self.images.push(Image { bytes: bytes.into(), is_embedded: depth > 0 });
            return Ok(());
        }
        for section in object::File::parse(bytes)?.sections() {
            let name = section.name_bytes()?;
            if name == b".hip_fatbin" || name == b".llvm.offloading" || name.starts_with(BUNDLE) {
                self.add(section.data()?, depth + 1)?;
            }
        }
        Ok(())
    }

    /// Returns how many bytes the bundle has. So do the next two methods, of their containers.
    fn add_bundle(&mut self, bytes: &'a [u8], depth: u32) -> Result<u64> {
        let (mut header, mut end) = (BUNDLE.len() as u64 + 8, 0);
        for _ in 0..number(bytes, BUNDLE.len() as u64, 8)? {
            let (offset, size) = (number(bytes, header, 8)?, number(bytes, header + 8, 8)?);
            header += 24 + part(bytes, header + 24, number(bytes, header + 16, 8)?)?.len() as u64;
            let entry = part(bytes, offset, size)?;
            if size > 0 {
                // Entries that overlapped could multiply a small file without bound.
                if offset < end.max(header) {
                    return Err(cut_off());
                }
                end = offset + size;
                self.add(entry, depth + 1)?;
            }
        }
        Ok(end.max(header))
    }

    fn add_compressed(&mut self, bytes: &'a [u8], depth: u32) -> Result<u64> {
        let (total, size, header) = match number(bytes, 4, 2)? {
            1 => (None, number(bytes, 8, 4)?, 20),
            2 => (Some(number(bytes, 8, 4)?), number(bytes, 12, 4)?, 24),
            3 => (Some(number(bytes, 8, 8)?), number(bytes, 16, 8)?, 32),
            version => return fail(format!("compressed bundles of version {version} are not known")),
        };
        if size > MAX_UNPACKED {
            return fail(format!("a bundle unpacks to more than {} GiB", MAX_UNPACKED >> 30));
        }
        let mut packed = part(bytes, 0, total.unwrap_or(bytes.len() as u64))?.get(header..).ok_or_else(cut_off)?;
        let mut unpacked = Vec::new();
        if number(bytes, 6, 2)? == 0 {
            unpacked = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size as usize)
                .map_err(|_| cut_off())?;
            packed = &packed[packed.len().min(1)..];
        } else {
            let decoder = ruzstd::decoding::StreamingDecoder::new(&mut packed).map_err(|_| cut_off())?;
            decoder.take(size).read_to_end(&mut unpacked).map_err(|_| cut_off())?;
        }
        if unpacked.len() as u64 != size {
            return Err(cut_off());
        }
        let mut inner = Finder { images: Vec::new(), has_bitcode: false };
        inner.add(&unpacked, depth + 1)?;
        self.has_bitcode |= inner.has_bitcode;
        self.images.extend(inner.images.iter().map(|it| Image { bytes: it.bytes.to_vec().into(), is_embedded: true }));
        Ok(total.unwrap_or((bytes.len() - packed.len()) as u64))
    }

    /// The container of clang's newer offloading driver, which holds one image.
    fn add_offload_binary(&mut self, bytes: &'a [u8], depth: u32) -> Result<u64> {
        let whole = part(bytes, 0, number(bytes, 8, 8)?)?;
        let entry = part(whole, number(whole, 16, 8)?, 40)?;
        self.add(part(whole, number(entry, 24, 8)?, number(entry, 32, 8)?)?, depth + 1)?;
        Ok(whole.len() as u64)
    }
}
