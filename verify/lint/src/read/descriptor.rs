//! The kernel descriptor, as `AMDGPUUsage` lays it out.

use gcn_tv_mir::{Feature, FloatMode, Generation, PhysReg, RegFile, Target};

use super::signature::Recorded;
use super::{Result, Signature, fail};
use crate::chip::Chip;

#[derive(Clone, Debug)]
pub(crate) struct Descriptor {
    pub lds: u32,
    pub scratch: u32,
    /// The bytes of its arguments, or 0 if it does not say.
    pub arguments: u32,
    rsrc1: u32,
    rsrc2: u32,
    rsrc3: u32,
    properties: u32,
    pub recorded: Recorded,
}

impl Descriptor {
    pub const SIZE: usize = 64;

    pub fn new(bytes: &[u8; Self::SIZE], recorded: Recorded) -> Self {
        let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        Self {
            lds: word(0),
            scratch: word(4),
            arguments: word(8),
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56),
            recorded,
        }
    }

    /// From gfx90a on, AGPRs are among them.
    pub fn vgprs(&self, chip: &Chip) -> u32 {
        ((self.rsrc1 & 63) + 1)
            * if chip.is_gfx1250() {
                16
            } else if chip.since_gfx90a() || !chip.is_wave64() {
                8
            } else {
                4
            }
    }

    pub fn accum_offset(&self) -> u32 {
        ((self.rsrc3 & 63) + 1) * 4
    }

    /// Before gfx10, VCC and the like are among them. gfx9 grants them sixteen at a time.
    pub fn sgprs(&self, chip: &Chip) -> u32 {
        let count = ((self.rsrc1 >> 6 & 15) + 1) * 8;
        match chip.generation {
            Generation::Gfx8 => count,
            Generation::Gfx9 => count.next_multiple_of(16),
            _ => 128,
        }
    }

    /// `tg_split` from gfx90a on, and the workgroup processor's mode from gfx10 on.
    pub fn splits_workgroups(&self, target: Target) -> bool {
        match target.generation() >= Generation::Gfx10 {
            true => self.rsrc1 >> 29 & 1 != 0,
            false => target.has(Feature::Gfx90aInsts) && self.rsrc3 >> 16 & 1 != 0,
        }
    }

    /// A bit for each dimension in which a wave gets its workgroup's id.
    pub fn workgroup_ids(&self) -> u32 {
        self.rsrc2 >> 7 & 7
    }

    pub fn is_wave32(&self) -> bool {
        self.properties >> 10 & 1 != 0
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.properties >> 11 & 1 != 0
    }

    pub fn has_scratch_buffer(&self) -> bool {
        self.properties & 1 != 0
    }

    pub fn enables_scratch(&self) -> bool {
        self.rsrc2 & 1 != 0
    }

    /// The dimensions in which a work-item gets its id.
    pub fn work_item_ids(&self) -> u32 {
        (self.rsrc2 >> 11 & 3).min(2) + 1
    }

    fn user_sgprs(&self, target: Target) -> u32 {
        self.rsrc2 >> 1 & if target.has(Feature::Gfx1250Insts) { 63 } else { 31 }
    }

    /// How many SGPRs hold inputs on entry: the user SGPRs, the workgroup's ids and info, and the scratch offset.
    pub fn initial_sgprs(&self, chip: &Chip) -> u32 {
        let offset = self.enables_scratch() && !chip.has(Feature::ArchitectedFlatScratch);
        let system = if chip.is_gfx12() { 8 } else { 15 };
        self.user_sgprs(chip.target) + (self.rsrc2 >> 7 & system).count_ones() + u32::from(offset)
    }

    pub fn signature(&self) -> Signature {
        Signature { lds: self.lds, ..self.recorded.signature.clone() }
    }

    /// How many dwords of the arguments arrive in SGPRs.
    pub fn preloaded(&self) -> Result<u32> {
        match self.properties >> 23 {
            0 => Ok(self.properties >> 16),
            _ => fail("it preloads arguments other than the first, which is not modelled"),
        }
    }

    /// The inputs that it enables, by their keys in MIR's `argumentInfo`, each with its register and its bits of that.
    pub fn inputs(&self, target: Target) -> Vec<(&'static str, PhysReg, Option<u32>)> {
        let user = [
            ("privateSegmentBuffer", 4),
            ("dispatchPtr", 2),
            ("queuePtr", 2),
            ("kernargSegmentPtr", 2),
            ("dispatchID", 2),
            ("flatScratchInit", 2),
            ("privateSegmentSize", 1),
        ];
        let user = (0..).zip(user).filter(|(bit, _)| self.properties >> bit & 1 != 0).map(|it| it.1);
        let user = user.chain((self.properties >> 16 != 0).then_some(("firstKernArgPreloadReg", 1)));
        let system = (7..).zip(["workGroupIDX", "workGroupIDY", "workGroupIDZ", "workGroupInfo"]);
        // gfx12 gives the ids in trap temporaries.
        let is_in_sgpr =
            |bit: u32| self.rsrc2 >> bit & 1 != 0 && (bit == 10 || target.generation() < Generation::Gfx12);
        let has_offset = self.enables_scratch() && !target.has(Feature::ArchitectedFlatScratch);
        let system = system
            .filter(|it| is_in_sgpr(it.0))
            .map(|it| it.1)
            .chain(has_offset.then_some("privateSegmentWaveByteOffset"));
        let place = |next: &mut u16, (name, dwords)| {
            *next += dwords;
            Some((name, PhysReg::new(RegFile::Sgpr, *next - dwords, dwords), None))
        };
        let mut inputs: Vec<_> = user.scan(0, place).collect();
        inputs.extend(system.map(|name| (name, 1)).scan(self.user_sgprs(target) as u16, place));
        let packs_ids = target.has(Feature::Gfx90aInsts) || target.generation() >= Generation::Gfx11;
        let ids = self.work_item_ids() as usize;
        inputs.extend((0..).zip(["workItemIDX", "workItemIDY", "workItemIDZ"]).take(ids).map(|(index, name)| {
            match packs_ids {
                true => (name, PhysReg::new(RegFile::Vgpr, 0, 1), (ids > 1).then_some(0x3ff << (10 * index))),
                false => (name, PhysReg::new(RegFile::Vgpr, index, 1), None),
            }
        }));
        inputs
    }

    /// gfx12 has no bits for IEEE mode and for clamping, and MIR then keeps the defaults.
    pub fn float_mode(&self, target: Target) -> FloatMode {
        let (bit, is_gfx12) = (|at: u32| self.rsrc1 >> at & 1 != 0, target.generation() >= Generation::Gfx12);
        FloatMode {
            ieee: bit(23) || is_gfx12,
            dx10_clamp: bit(21) || is_gfx12,
            f32_input_denormals: bit(16),
            f32_output_denormals: bit(17),
            f64_f16_input_denormals: bit(18),
            f64_f16_output_denormals: bit(19),
        }
    }

    /// Rounding and `FP16_OVFL`, where they are not as MIR takes them: each as the operands of an `s_setreg`.
    pub fn other_modes(&self) -> impl Iterator<Item = (i64, i64)> {
        let field = |offset: i64, size: i64| 1 | offset << 6 | (size - 1) << 11;
        let fields = [(field(0, 4), self.rsrc1 >> 12 & 15), (field(23, 1), self.rsrc1 >> 26 & 1)];
        fields.into_iter().filter(|it| it.1 != 0).map(|(field, value)| (field, value.into()))
    }
}
