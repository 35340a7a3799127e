//! Processes, signals, threads and files. Nothing here knows of MIR.

pub(crate) mod cache;
pub mod interrupt;
pub mod jobs;
pub(crate) mod messages;
pub mod output;
pub(crate) mod process;

use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// The SHA-256 of the parts, in hexadecimal.
pub fn digest(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    format!("{:x}", hash.finalize())
}

/// The time in seconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}
