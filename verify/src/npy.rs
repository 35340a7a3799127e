//! NumPy's `.npy` files, which hold the buffers of a launch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::input;

/// A `.npy` file.
pub(crate) struct Array {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Where its elements begin.
    pub start: usize,
    pub element_size: usize,
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = input::read_bytes(path)?;
        let mut rest = &bytes[..];
        let header =
            npyz::NpyHeader::from_reader(&mut rest).with_context(|| format!("{} is no .npy file", path.display()))?;
        let is_plain = !header.uses_pickled_array() && !header.dtype().descr().contains("'>");
        let Some(element_size) = header.dtype().num_bytes().filter(|&size| size > 0 && is_plain) else {
            bail!("{} holds objects or big-endian numbers, which a kernel cannot read", path.display());
        };
        ensure!(
            header.len().checked_mul(element_size as u64) == Some(rest.len() as u64),
            "{} is cut off",
            path.display()
        );
        Ok(Self { path: path.into(), start: bytes.len() - rest.len(), bytes, element_size })
    }

    pub fn data(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

/// A one-dimensional array of unsigned numbers of this many bytes.
pub(crate) fn of_unsigned(bytes: &[u8], size: usize) -> Vec<u8> {
    let header = format!("{{'descr': '<u{size}', 'fortran_order': False, 'shape': ({},), }}", bytes.len() / size);
    [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes(), bytes].concat()
}
