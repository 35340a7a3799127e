//! The state file: what a run starts from, as TOML that a person can read and write.

mod read;
mod write;

use gcn_tv_mir::{Function, PhysReg};
use gcn_tv_semantics::concrete::{Input, LANES, Location, Memory};

/// The version of the format that is written, and the newest that is read.
const VERSION: u32 = 1;

/// Where a kernel's arguments lie, unless the state sets the pointer to them.
const ARGUMENTS: u64 = 0x7f00_0000_0000;

/// The registers and memory that a run starts from. It parses from, and displays as, a state file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    input: Input,
    /// A kernel's arguments, laid out. Only a function knows where they go.
    arguments: Vec<u8>,
}

/// Why a state cannot be read or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The text is no state file. The message shows line and column.
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    /// It does not suit the function.
    #[error("{0}")]
    Unsuited(String),
}

impl State {
    pub(crate) fn new(input: Input) -> Self {
        Self { input, arguments: Vec::new() }
    }

    /// The same state, with the registers and the memory of `others` where it sets none.
    #[doc(hidden)]
    pub fn in_surroundings(&self, others: &Input) -> Self {
        let mut state = self.clone();
        others
            .registers
            .iter()
            .for_each(|(&register, &lanes)| _ = state.input.registers.entry(register).or_insert(lanes));
        others.memory.iter().for_each(|(&at, &dword)| _ = state.input.memory.entry(at).or_insert(dword));
        state
    }

    /// The input that it gives to `function`.
    pub(crate) fn input_for(&self, function: &Function) -> Result<Input, StateError> {
        let mut input = self.input.clone();
        let lanes = function.target.wave_size();
        if input.exec << (64 - lanes) == 0 {
            return Err(StateError::Unsuited(format!("`exec` has none of the wave's {lanes} lanes set")));
        }
        if self.arguments.is_empty() {
            return Ok(input);
        }
        let Some(pointer) = function.abi.kernel_arguments else {
            let message = format!("the state has `arguments`, but `{}` names no kernargSegmentPtr", function.name);
            return Err(StateError::Unsuited(message));
        };
        let halves = [0, 1].map(|half| PhysReg::new(pointer.file, pointer.first / 2 + half, 1));
        if !input.registers.contains_key(&halves[0]) {
            set_register(&mut input, pointer, |_| ARGUMENTS);
        }
        let [low, high] = halves.map(|half| input.registers.get(&half).map_or(0, |lanes| u64::from(lanes[0])));
        set_bytes(&mut input, Location { memory: Memory::Global, address: high << 32 | low }, 0, &self.arguments);
        let header = |key| function.header_entry(&format!("machineFunctionInfo.{key}"));
        let first =
            header("argumentInfo.firstKernArgPreloadReg.reg").and_then(|it| PhysReg::named(it.strip_prefix('$')?));
        if let Some((first, count)) = first.zip(header("numKernargPreloadSGPRs").and_then(|it| it.parse::<u8>().ok())) {
            for (index, bytes) in (0..count.into()).zip(self.arguments.chunks(4)) {
                let dword = bytes.iter().rev().fold(0, |dword, &byte| dword << 8 | u64::from(byte));
                set_register(&mut input, PhysReg::new(first.file, first.first / 2 + index, 1), |_| dword);
            }
        }
        Ok(input)
    }
}

/// Sets a register of one or two dwords to `value(lane)`.
fn set_register(input: &mut Input, register: PhysReg, value: impl Fn(usize) -> u64) {
    for dword in 0..register.halves / 2 {
        let has_lane = |lane| register.is_vector() || lane == 0;
        let lanes: [u32; LANES] =
            std::array::from_fn(|lane| if has_lane(lane) { (value(lane) >> (32 * dword)) as u32 } else { 0 });
        input.registers.insert(PhysReg::new(register.file, register.first / 2 + dword, 1), lanes);
    }
}

/// Sets bytes as of a synchronizing event, or with 0 on entry. The rest of a dword that is set in part is 0.
fn set_bytes(input: &mut Input, start: Location, event: u32, bytes: &[u8]) {
    for (offset, &byte) in (0..).zip(bytes) {
        let at = start.plus(offset);
        let (dword, shift) = (input.memory.entry((at.dword(), event)).or_default(), 8 * (at.address & 3));
        *dword = *dword & !(0xff << shift) | u32::from(byte) << shift;
    }
}

#[cfg(test)]
mod tests {
    use gcn_tv_mir::{FrameIndex, RegFile};

    use super::*;

    const EXAMPLE: &str = r#"
        version = 1
        seed = 7
        fill = "random"
        exec = 0xffff_ffff_ffff_fffe
        arguments = [{ u32 = 3 }, { u64 = 0x1000 }, { f32 = 1.5 }]

        [registers]
        sgpr4_sgpr5 = 0x2_0000_0001
        sgpr8_sgpr9_sgpr10_sgpr11 = [1, 2, 3, -1]
        "$vgpr0" = { first = 16, step = 4 }
        vgpr1 = [1.0, -2]
        vgpr2 = 9

        [[memory]]
        address = 0x1001
        u16 = [0x0201, 0x0403]

        [[memory]]
        space = "scratch"
        lane = 3
        event = 2
        address = 8
        f64 = [1]

        [frame]
        "fixed-stack.2" = 64

        [symbols]
        '@"odd\ name"' = 256
    "#;

    #[test]
    fn a_written_state_gives_its_values() {
        let State { input, arguments } = EXAMPLE.parse().unwrap();
        let register = |file, index| input.registers[&PhysReg::new(file, index, 1)];
        assert_eq!(input.exec, !1);
        assert_eq!([4, 5, 11].map(|index| register(RegFile::Sgpr, index)[0]), [1, 2, u32::MAX]);
        assert_eq!(register(RegFile::Vgpr, 0)[63], 16 + 4 * 63);
        assert_eq!(register(RegFile::Vgpr, 1)[..3], [0x3f80_0000, !1, 0]);
        assert_eq!(register(RegFile::Vgpr, 2), [9; LANES]);
        let dword = |memory, address, event| input.memory[&(Location { memory, address }, event)];
        assert_eq!([dword(Memory::Global, 0x1000, 0), dword(Memory::Global, 0x1004, 0)], [0x0302_0100, 4]);
        assert_eq!(dword(Memory::Private(3), 12, 2), 0x3ff0_0000);
        assert_eq!(input.frame[&FrameIndex { fixed: true, id: 2 }], 64);
        assert_eq!(arguments, [3, 0, 0, 0, 0, 0, 0, 0, 0, 0x10, 0, 0, 0, 0, 0, 0, 0, 0, 0xc0, 0x3f]);
    }

    #[test]
    fn a_state_reads_back_as_it_was_shown() {
        let state: State = EXAMPLE.parse().unwrap();
        assert_eq!(state.to_string().parse::<State>().unwrap(), state);
        assert_eq!(format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")).parse::<State>().unwrap(), state);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, line, cause) in [
            ("version = 2\nnovelty = 1", 1, "newer"),
            ("exec = 1", 1, "version"),
            ("version = 1\nexce = 1", 2, "exce"),
            ("version = 1\n[registers]\nv0 = 1", 3, "no register"),
            ("version = 1\n[registers]\nsgpr0 = 0x100000000", 3, "32 bits"),
            ("version = 1\n[registers]\nsgpr0 = [1, 2]", 3, "dwords"),
            ("version = 1\n[[memory]]\naddress = 0\nu8 = [256]", 2, "8 bits"),
            ("version = 1\n[[memory]]\naddress = 0\nu32 = [0.5]", 2, "whole number"),
        ] {
            let message = text.parse::<State>().unwrap_err().to_string();
            assert!(message.contains(&format!("line {line}")) && message.contains(cause), "{message}");
        }
    }
}
