//! A launch, and what the runtime puts into memory for it.

use gcn_tv_lint::read::{Parameter, Signature};
use gcn_tv_semantics::concrete::Input;

use crate::Contents;

/// Where the argument segment, the dispatch packet and the queue lie.
pub(crate) const ARGUMENTS: u64 = 0x7f00_0000_0000;
pub(crate) const PACKET: u64 = ARGUMENTS + (1 << 32);
pub(crate) const QUEUE: u64 = PACKET + (1 << 32);

/// Each buffer has this much room to either side.
pub(crate) const BUFFER_REACH: u64 = 1 << 35;
const MOST_ARGUMENTS: usize = 1024;
const MOST_ARGUMENT_BYTES: u32 = 1 << 20;
const MOST_WORK_ITEMS: u64 = 1024;

/// Where the buffer of an argument begins. Its second KiB begins at a multiple of 4 GiB, so that a lost carry shows.
pub(crate) fn buffer_address(argument: usize) -> u64 {
    0x1000_0000_0000 + 2 * BUFFER_REACH * argument as u64 - 1024
}

/// One start of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The number of workgroups in each dimension.
    pub groups: [u32; 3],
    /// The number of work-items in each dimension of a workgroup.
    pub size: [u32; 3],
    /// The bytes of LDS that the launch adds. `None` allows as many as the processor has.
    pub dynamic_lds: Option<u32>,
    /// The arguments that are not hidden. Pointers that are left out at the end are null.
    pub arguments: Vec<Argument>,
}

/// What a parameter gets.
#[derive(Clone, Debug)]
pub enum Argument {
    /// These bytes.
    Value(Vec<u8>),
    /// The address of a buffer.
    Buffer(Contents),
    /// A buffer's descriptor: its address, and these last two words.
    Descriptor(Contents, [u32; 2]),
    /// The address of so many bytes of LDS.
    Lds(u32),
}

/// Why a launch does not suit a kernel.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LaunchError(String);

impl Argument {
    fn size(&self) -> u32 {
        match self {
            Self::Value(bytes) => bytes.len() as u32,
            Self::Buffer(_) => 8,
            Self::Descriptor(..) => 16,
            Self::Lds(_) => 4,
        }
    }
}

/// The memory of a launch, beside its buffers.
pub(crate) struct Segments {
    pub arguments: Vec<u8>,
    pub packet: Vec<u8>,
    pub queue: Vec<u8>,
    /// The bytes of LDS, unless the launch leaves that open.
    pub lds: Option<u32>,
}

fn put(bytes: &mut Vec<u8>, offset: u32, value: &[u8]) {
    let (start, end) = (offset as usize, offset as usize + value.len());
    bytes.resize(bytes.len().max(end), 0);
    bytes[start..end].copy_from_slice(value);
}

impl Launch {
    pub(crate) fn work_items(&self) -> u32 {
        self.size.iter().product()
    }

    /// The parameters of a kernel without metadata: each argument is aligned to its size.
    fn implied_parameters(&self) -> Vec<Parameter> {
        let mut end = 0u32;
        let parameter = |argument: &Argument| {
            let size = argument.size().min(MOST_ARGUMENT_BYTES);
            let offset = end.next_multiple_of(size.next_power_of_two().min(8));
            end = offset + size;
            Parameter { name: None, kind: "by_value".into(), offset, size }
        };
        self.arguments.iter().map(parameter).collect()
    }

    fn check(&self, signature: &Signature) -> Result<(), String> {
        let items = self.size.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        let most = signature.most_work_items.map_or(MOST_WORK_ITEMS, |most| MOST_WORK_ITEMS.min(most.into()));
        match signature.required_size {
            _ if self.arguments.len() > MOST_ARGUMENTS => {
                Err(format!("a launch has {MOST_ARGUMENTS} arguments at most"))
            }
            _ if items == 0 || self.groups.contains(&0) => Err("a dimension of the launch is 0".into()),
            _ if items > most => Err(format!("a workgroup has {items} work-items, and the kernel allows {most}")),
            Some([x, y, z]) if [x, y, z] != self.size => Err(format!("the kernel needs workgroups of {x},{y},{z}")),
            _ => Ok(()),
        }
    }

    pub(crate) fn segments(&self, signature: &Signature) -> Result<Segments, LaunchError> {
        self.check(signature).map_err(LaunchError)?;
        let parameters = signature.parameters.clone().unwrap_or_else(|| self.implied_parameters());
        if parameters.iter().any(|it| it.offset.saturating_add(it.size) > MOST_ARGUMENT_BYTES) {
            return Err(LaunchError("the kernel's arguments take more than 1 MiB".into()));
        }
        let (hidden, own): (Vec<_>, Vec<_>) = parameters.iter().partition(|it| it.kind.starts_with("hidden_"));
        let (given, mut bytes, mut lds) = (self.arguments.len(), Vec::new(), signature.lds);
        if own.get(given..).is_none_or(|rest| rest.iter().any(|it| it.kind != "global_buffer")) {
            return Err(LaunchError(format!("the kernel takes {} arguments, and the launch has {given}", own.len())));
        }
        for (index, (parameter, argument)) in own.iter().zip(&self.arguments).enumerate() {
            if argument.size() != parameter.size {
                let (number, wanted, size) = (index + 1, parameter.size, argument.size());
                return Err(LaunchError(format!("argument {number} must have {wanted} bytes, and has {size}")));
            }
            match argument {
                Argument::Value(value) => put(&mut bytes, parameter.offset, value),
                Argument::Buffer(_) => put(&mut bytes, parameter.offset, &buffer_address(index).to_le_bytes()),
                Argument::Descriptor(_, words) => {
                    put(&mut bytes, parameter.offset, &buffer_address(index).to_le_bytes());
                    put(&mut bytes, parameter.offset + 8, words.map(u32::to_le_bytes).as_flattened());
                }
                Argument::Lds(size) => {
                    lds = lds.saturating_add(15) & !15;
                    put(&mut bytes, parameter.offset, &lds.to_le_bytes());
                    lds = lds.saturating_add(*size);
                }
            }
        }
        for parameter in hidden {
            let value = self.hidden(&parameter.kind["hidden_".len()..]).to_le_bytes();
            put(&mut bytes, parameter.offset, &value[..value.len().min(parameter.size as usize)]);
        }
        // A kernel may load more of the segment than it needs.
        let end = parameters.iter().map(|it| it.offset + it.size).max().unwrap_or(0);
        bytes.resize(end.next_multiple_of(64) as usize + 64, 0);
        let lds = self.dynamic_lds.map(|more| lds.saturating_add(more));
        Ok(Segments { arguments: bytes, packet: self.packet(lds.unwrap_or(signature.lds)), queue: queue(), lds })
    }

    fn dimensions(&self) -> u64 {
        (1..3).rfind(|&axis| self.groups[axis] > 1 || self.size[axis] > 1).unwrap_or(0) as u64 + 1
    }

    fn hidden(&self, kind: &str) -> u64 {
        let axis = ["_x", "_y", "_z"].iter().position(|axis| kind.ends_with(axis)).unwrap_or(0);
        match kind {
            "grid_dims" => self.dimensions(),
            "dynamic_lds_size" => self.dynamic_lds.unwrap_or(0).into(),
            "shared_base" => Input::default().shared_aperture.into(),
            "private_base" => Input::default().private_aperture.into(),
            "queue_ptr" => QUEUE,
            _ if kind.starts_with("block_count") => self.groups[axis].into(),
            _ if kind.starts_with("group_size") => self.size[axis].into(),
            _ => 0,
        }
    }

    /// HSA's kernel dispatch packet.
    pub(crate) fn packet(&self, lds: u32) -> Vec<u8> {
        let mut bytes = vec![0; 64];
        put(&mut bytes, 2, &(self.dimensions() as u16).to_le_bytes());
        for (axis, (size, groups)) in (0..).zip(self.size.into_iter().zip(self.groups)) {
            put(&mut bytes, 4 + 2 * axis, &(size as u16).to_le_bytes());
            put(&mut bytes, 12 + 4 * axis, &size.wrapping_mul(groups).to_le_bytes());
        }
        put(&mut bytes, 28, &lds.to_le_bytes());
        put(&mut bytes, 40, &ARGUMENTS.to_le_bytes());
        bytes
    }
}

/// The queue, of which gfx8's kernels read the apertures.
fn queue() -> Vec<u8> {
    let (mut bytes, input) = (vec![0; 256], Input::default());
    put(&mut bytes, 0x40, &input.shared_aperture.to_le_bytes());
    put(&mut bytes, 0x44, &input.private_aperture.to_le_bytes());
    bytes
}
