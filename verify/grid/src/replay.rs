//! A launch that was made up, with buffers that have ends, so that it can be kept in files and run again.

use crate::launch::{BUFFER_REACH, buffer_address};
use crate::memory::{Memory, PAGE};
use crate::{Argument, Contents, Launch};

/// No buffer is kept beyond this size.
const MOST_BYTES: u64 = 256 << 20;

/// A launch on which two kernels differ.
#[derive(Clone, Debug)]
pub struct Replay {
    /// Its buffers have no ends yet.
    pub launch: Launch,
    /// The workgroups that ran.
    pub groups: Vec<[u32; 3]>,
    /// Whether the last wave of each took the first turn.
    pub is_reversed: bool,
    /// For each argument, the bytes of its buffer that the reference reaches. `None` if they cannot be kept.
    lengths: Vec<Option<u64>>,
}

impl Replay {
    pub(crate) fn new(launch: Launch, groups: &[[u32; 3]], is_reversed: bool, reference: &Memory) -> Self {
        let length = |argument| {
            let offsets = reference.touched_pages().map(|page| page.wrapping_sub(buffer_address(argument)) as i64);
            let mut own = offsets.filter(|offset| offset.unsigned_abs() < BUFFER_REACH);
            own.try_fold(0, |end, offset| Some(end.max(u64::try_from(offset).ok()? + PAGE as u64)))
                .filter(|&it| it <= MOST_BYTES)
        };
        Self { lengths: (0..launch.arguments.len()).map(length).collect(), launch, groups: groups.into(), is_reversed }
    }

    /// The bytes of an argument, or of its buffer. `None` for a descriptor, or if the reference reaches before the buffer, or very far into it.
    pub fn bytes(&self, argument: usize) -> Option<Vec<u8>> {
        Some(match &self.launch.arguments[argument] {
            Argument::Value(bytes) => bytes.clone(),
            Argument::Descriptor(..) => return None,
            Argument::Lds(size) => size.to_le_bytes().into(),
            Argument::Buffer(Contents::Bytes(bytes)) => bytes.to_vec(),
            Argument::Buffer(Contents::Endless(make, seed)) => {
                let addresses = (0..self.lengths[argument]?).step_by(4).map(|at| buffer_address(argument) + at);
                addresses.flat_map(|at| make(gcn_tv_semantics::concrete::mix(*seed, at)).to_le_bytes()).collect()
            }
        })
    }
}
