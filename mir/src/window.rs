//! The VGPR windows of gfx1250.
//!
//! An encoding has eight bits for a VGPR. Two more come from MODE, which has a pair of them for each of four *ports*: three
//! sources and the result. They select that port's *window* of 256 registers. MIR names whole registers, and means them
//! only if the windows agree, which `amdgpu-lower-vgpr-encoding` brings about with `S_SET_VGPR_MSB`. Assembly names the
//! eight bits. All windows are 0 when a function is entered, calls or returns.
//!
//! A forward dataflow finds the windows that each port may have before each instruction.

use std::ops::Range;

use crate::{Effects, Encoding, Feature, Function, Inst, Opcode, Operand, PhysReg, RegFile, Role, Target, Traits};

/// The halves in a window.
const WINDOW: u16 = 512;
const RESULT_PORT: usize = 3;
const MODE_ID: i64 = 1;
/// The lowest bit of MODE that selects the window of each port.
const MODE_BITS: [i64; 4] = [14, 16, 18, 12];

/// For each port, a bit for each window that some path gives it, and [`UNKNOWN`].
type Windows = [u8; 4];
const UNKNOWN: u8 = 1 << 4;
const FIRST: Windows = [1; 4];

/// An instruction that the windows may give other registers than it names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WindowFault {
    /// Its line.
    pub line: u32,
    /// What is wrong.
    pub problem: String,
    /// Whether some path leads there with the wrong window. Otherwise the window is not known.
    pub is_sure: bool,
}

/// What a VGPR operand depends on.
#[derive(Clone, Copy)]
enum Selection {
    Port(usize),
    /// It is not encoded, but the same register as this other operand.
    Tied(usize),
    /// It always lies in the first window.
    Fixed,
    /// It is not known which port it uses.
    Unknown,
}

fn selection(opcode: Opcode, index: usize) -> Selection {
    use Encoding::*;
    let Some(spec) = opcode.operands.get(index) else { return Selection::Unknown };
    let own = opcode.halves().map_or(opcode, |halves| halves[opcode.half_of(index)]);
    if index == 1 && opcode.results == 2 && opcode.encoding != Dual {
        // The second result of a swap is its source.
        return opcode.position(Role::Src0).map_or(Selection::Unknown, Selection::Tied);
    }
    let is_sparse = opcode.position(Role::Src3).is_some();
    let has_own_field = spec.role == Role::Src2 && !is_sparse && own.in_encoding(E32).is_none();
    if spec.tied_to == Some(0) && !has_own_field || spec.tied_to.is_some() && opcode.encoding == Dual {
        return Selection::Tied(spec.tied_to.unwrap_or(0).into());
    }
    Selection::Port(match (opcode.encoding, spec.role) {
        (Generic | Pseudo | Unknown | Image | Export, _) => return Selection::Unknown,
        (Matrix, Role::Other) => return Selection::Fixed,
        (_, Role::UntiedOld) => return Selection::Tied(0),
        (_, Role::Dst) | (Buffer | TypedBuffer, Role::Data0) => RESULT_PORT,
        (_, Role::Other) if index == 0 => RESULT_PORT,
        (_, Role::Src0 | Role::VAddr) => 0,
        (_, Role::Src1) if own.facts.stem == "FMAMK" => 2,
        (_, Role::Src1 | Role::Data0) => 1,
        (_, Role::Src2 | Role::Src3 | Role::Data1) => 2,
        _ => return Selection::Unknown,
    })
}

/// The VGPRs that are encoded in an instruction, with their positions.
fn vgprs(inst: &Inst) -> impl Iterator<Item = (usize, PhysReg)> {
    let opcode = inst.opcode;
    let is_meta = opcode.effects.contains(Effects::ANNOTATION)
        || matches!(opcode.name, "IMPLICIT_DEF" | "KILL" | "FAKE_USE" | "BUNDLE");
    inst.operands.iter().enumerate().filter_map(move |(index, operand)| {
        let operand = operand.as_reg().filter(|operand| !operand.is_implicit() && !is_meta)?;
        Some((index, operand.reg.as_physical().filter(|reg| reg.file == RegFile::Vgpr)?))
    })
}

/// The bits of MODE that an `S_GETREG` or `S_SETREG` names.
fn mode_field(inst: &Inst) -> Option<Range<i64>> {
    let field = inst.imm(Role::Imm).filter(|field| field & 63 == MODE_ID)?;
    let (offset, size) = (field >> 6 & 31, (field >> 11 & 31) + 1);
    Some(offset..offset + size)
}

fn step(windows: &mut Windows, inst: &Inst, target: Target) {
    match inst.opcode.operation {
        "S_SET_VGPR_MSB" => {
            *windows = [0, 2, 4, 6].map(|low| {
                inst.operands.first().and_then(Operand::as_imm).map_or(UNKNOWN, |bits| 1 << (bits >> low & 3))
            });
        }
        _ if inst.opcode.is(Traits::SETS_REGISTER) => {
            let Some(field) = mode_field(inst) else { return };
            // The faulty hardware heeds neither the offset nor the size: llvm/llvm-project#187578.
            let field = if target.has(Feature::SetregVgprMsbBug) { 0..32 } else { field };
            for (window, low) in windows.iter_mut().zip(MODE_BITS) {
                *window = match ([low, low + 1].map(|bit| field.contains(&bit)), inst.imm(Role::Src0)) {
                    ([false, false], _) => *window,
                    ([true, true], Some(value)) => 1 << (value >> (low - field.start) & 3),
                    _ => UNKNOWN,
                };
            }
        }
        _ if inst.opcode.effects.contains(Effects::CALL) => *windows = FIRST,
        _ => {}
    }
}

fn fault(function: &Function, inst: &Inst, windows: Windows) -> Option<WindowFault> {
    let report = |others: u8, problem: String| {
        let problem = format!("`{}` {problem}", function.show(inst));
        (others != 0).then_some(WindowFault { line: inst.line, problem, is_sure: others != UNKNOWN })
    };
    let beyond_first = windows.iter().fold(0, |all, port| all | port & !1);
    let leaves = inst.opcode.effects.intersects(Effects::CALL | Effects::RETURN) && !inst.opcode.is(Traits::ENDS_WAVE)
        || ["S_CALL_", "S_SWAPPC_"].iter().any(|stem| inst.opcode.name.starts_with(stem));
    let is_assembly = inst.opcode.name.starts_with("INLINEASM");
    let listed = || inst.regs().filter_map(|it| it.reg.as_physical()).filter(|reg| reg.file == RegFile::Vgpr);
    let reads_windows = inst.opcode.facts.stem == "GETREG"
        && mode_field(inst).is_some_and(|bits| bits.start < MODE_BITS[2] + 2 && bits.end > MODE_BITS[RESULT_PORT]);
    if leaves || is_assembly || reads_windows {
        let others = match beyond_first {
            0 if is_assembly && vgprs(inst).any(|(_, reg)| reg.first >= WINDOW) => UNKNOWN,
            _ if beyond_first == 0 || leaves || vgprs(inst).next().is_some() => beyond_first,
            _ if reads_windows || listed().next().is_some() => UNKNOWN,
            _ => 0,
        };
        return (others != 0).then(|| report(others, "may meet a VGPR window that is not the first".into()))?;
    }
    // An `undef` operand counts too: that of `V_MOVRELS` names the first of the registers that it may read.
    vgprs(inst).find_map(|(index, reg)| {
        let own = 1 << (reg.first / WINDOW);
        let others = match selection(inst.opcode, index) {
            Selection::Tied(_) => 0,
            Selection::Port(port) => windows[port] & !own,
            Selection::Fixed => 1 & !own,
            Selection::Unknown => {
                if beyond_first == 0 && own == 1 {
                    0
                } else {
                    UNKNOWN
                }
            }
        };
        (others != 0)
            .then(|| report(others, format!("names {reg}, which may lie outside the VGPR window of that operand")))?
    })
}

#[doc(hidden)]
impl Inst {
    /// The bits of its value that select windows although they lie beyond the field of MODE that it writes.
    pub fn stray_window_bits(&self, target: Target) -> i64 {
        let is_faulty = target.has(Feature::SetregVgprMsbBug) && self.opcode.is(Traits::SETS_REGISTER);
        let field = is_faulty.then(|| mode_field(self)).flatten();
        field.map_or(0, |field| 0xff << MODE_BITS[RESULT_PORT] & -1 << (field.end - field.start))
    }
}

#[doc(hidden)]
impl Function {
    /// Whether some instruction is there to select VGPR windows.
    pub fn selects_windows(&self) -> bool {
        self.target.has(Feature::VgprWindows) && self.insts().any(|inst| inst.opcode.operation == "S_SET_VGPR_MSB")
    }

    /// The windows at the start of each block. Those of a block that nothing reaches are empty.
    fn windows_on_entry(&self) -> Vec<Windows> {
        let mut on_entry = vec![[0; 4]; self.blocks.len()];
        let mut next = vec![None; self.blocks.len()];
        self.layout.windows(2).for_each(|pair| next[pair[0].index()] = Some(pair[1]));
        let mut pending: Vec<_> = self.layout.first().map(|&entry| (entry, FIRST)).into_iter().collect();
        while let Some((block, arriving)) = pending.pop() {
            let known = &mut on_entry[block.index()];
            let mut windows = std::array::from_fn(|port| known[port] | arriving[port]);
            if windows == std::mem::replace(known, windows) {
                continue;
            }
            let mut named = Vec::new();
            for inst in &self[block].insts {
                step(&mut windows, inst, self.target);
                for operand in inst.operands.iter().filter(|_| inst.opcode.effects.contains(Effects::TERMINATOR)) {
                    if let &Operand::Block(target) = operand {
                        named.push(target);
                        pending.push((target, windows));
                    }
                }
            }
            let at_end = self[block].successors.iter().map(|successor| successor.block);
            pending.extend(
                at_end.filter(|it| !named.contains(it) || next[block.index()] == Some(*it)).map(|it| (it, windows)),
            );
        }
        on_entry
    }

    /// The instructions whose VGPRs are not, or may not be, those that the hardware would use if this were finished code.
    pub fn window_faults(&self) -> Vec<WindowFault> {
        if !self.target.has(Feature::VgprWindows) {
            return Vec::new();
        }
        let (on_entry, mut faults) = (self.windows_on_entry(), Vec::new());
        for &block in self.layout.iter().filter(|block| on_entry[block.index()] != [0; 4]) {
            let mut windows = on_entry[block.index()];
            for inst in &self[block].insts {
                faults.extend(fault(self, inst, windows));
                step(&mut windows, inst, self.target);
            }
            let returns = self[block].insts.iter().any(|inst| inst.opcode.effects.contains(Effects::RETURN));
            if self[block].successors.is_empty() && !returns && windows != FIRST {
                let problem = "the code may end under a VGPR window that is not the first".into();
                faults.push(WindowFault { line: 0, problem, is_sure: false });
            }
        }
        faults
    }

    /// Moves the VGPRs that assembly names into their windows. One whose window is not settled stays, as a window fault.
    pub fn apply_windows(&mut self) {
        let (on_entry, target) = (self.windows_on_entry(), self.target);
        for (block, mut windows) in self.blocks.iter_mut().zip(on_entry).filter(|_| target.has(Feature::VgprWindows)) {
            for inst in &mut block.insts {
                for (index, reg) in vgprs(inst).collect::<Vec<_>>() {
                    let selection = match selection(inst.opcode, index) {
                        Selection::Tied(other) => selection(inst.opcode, other),
                        own => own,
                    };
                    if let (Selection::Port(port), Some(operand)) = (selection, inst.operands[index].as_reg_mut())
                        && let only @ (1 | 2 | 4 | 8) = windows[port]
                    {
                        operand.reg =
                            PhysReg { first: reg.first % WINDOW + WINDOW * only.ilog2() as u16, ..reg }.into();
                    }
                }
                step(&mut windows, inst, target);
            }
        }
    }
}
