//! Constant parts of 64-bit addresses move into offset fields.
//!
//! Accesses at `base + constant` for several constants need an addition each. With the difference in the offset field
//! they can share one, or none. Only global accesses qualify: a flat one picks its segment from the register before the
//! offset is added, so a new base could lie in another aperture.

use gcn_tv_mir::{
    Addressing, Bank, BlockId, Encoding, Inst, Operand, RegClass, RegFlags, RegOperand, Role, SubReg, Traits,
};
use rustc_hash::FxHashMap;

use super::PROMOTE_OFFSET;
use crate::analysis::effects::writes_exec;
use crate::analysis::values::{Values, constant, definition, part_of, steps};
use crate::arithmetic::Word;
use crate::arithmetic::address::{join, offset_from};
use crate::arithmetic::immediate::part;
use crate::editor::{Editor, InstId, Kind, Place};
use crate::forms::{self, are_clear, reread};

const HALVES: [SubReg; 2] = [SubReg::dwords(0, 1), SubReg::dwords(1, 1)];

/// An address as two registers and a constant.
struct Sum {
    base: [RegOperand; 2],
    constant: i64,
    /// The instructions that compute it.
    by: Vec<InstId>,
}

/// An access whose address register is such a sum.
struct Member {
    id: InstId,
    offset: i64,
    sum: Sum,
}

impl Member {
    fn total(&self) -> i64 {
        self.sum.constant.wrapping_add(self.offset)
    }
}

pub(super) fn promote_offsets(editor: &mut Editor, values: &mut Option<Values>, block: BlockId) {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    let mut group_of = FxHashMap::default();
    let mut exec_writes = 0;
    for id in editor.insts(block).filter(|&id| editor.is(id, Kind::MEMORY | Kind::HANDLES_EXEC)) {
        exec_writes += usize::from(editor.is_physical(id) && writes_exec(&editor[id], editor.target()));
        if let Some(member) = member(editor, id).filter(|_| !editor.is_bundled(id)) {
            let group = *group_of.entry((member.sum.base, exec_writes)).or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(member);
        }
    }
    for mut group in groups.into_iter().filter(|group| group.len() > 1) {
        let exec = &values.get_or_insert_with(|| Values::new(editor)).exec;
        // Each lane must have taken part in the latest run of the additions, so that the base has not moved on since.
        group.retain(|member| member.sum.by.iter().all(|&add| exec.within(exec.at(member.id), exec.at(add))));
        share_bases(editor, group);
    }
}

fn member(editor: &Editor, id: InstId) -> Option<Member> {
    let inst = &editor[id];
    // The forms that load into LDS add their offset to the LDS address too.
    if (inst.opcode.encoding, inst.opcode.addressing) != (Encoding::Global, Addressing::Plain)
        || inst.opcode.is(Traits::TO_LDS | Traits::ASYNCHRONOUS)
    {
        return None;
    }
    let sum = sum(editor, inst.operand(Role::VAddr)?.as_reg()?).filter(|_| forms::is_legal(editor.function, inst))?;
    Some(Member { id, offset: inst.imm(Role::Offset)?, sum })
}

/// The constant and the other source of an addition without saturation.
fn constant_and_register(editor: &Editor, add: &Inst, roles: [Role; 2]) -> Option<(i64, RegOperand)> {
    let split = |first: Role, second: Role| {
        let value = match add.operand(first)? {
            Operand::Imm(imm) => add.opcode.constant(add.opcode.position(first)?, *imm, editor.target())?.bits as i64,
            operand => constant(editor, operand)?,
        };
        let reg = add.operand(second)?.as_reg().filter(|reg| reg.reg.as_virtual().is_some() && !reg.is_undef())?;
        Some((value, reread(*reg)))
    };
    split(roles[1], roles[0]).or_else(|| split(roles[0], roles[1])).filter(|_| are_clear(add, &[Role::Clamp]))
}

fn sum(editor: &Editor, address: &RegOperand) -> Option<Sum> {
    let whole = definition(editor, address)?;
    if editor[whole].opcode.name == "V_LSHL_ADD_U64_e64" && editor[whole].imm(Role::Src1) == Some(0) {
        let (constant, base) = constant_and_register(editor, &editor[whole], [Role::Src0, Role::Src2])?;
        let base = [part_of(editor, base, HALVES[0])?, part_of(editor, base, HALVES[1])?];
        return Some(Sum { base, constant, by: vec![whole] });
    }
    let mut by = Vec::new();
    let [low, high] = HALVES.map(|half| {
        let last = steps(editor, &part_of(editor, *address, half)?).inspect(|step| by.push(step.inst)).last()?;
        definition(editor, last.source.as_reg()?)
    });
    let (low, high) = (low?, high?);
    let register =
        |id: InstId, role| editor[id].operand(role)?.as_reg().filter(|reg| !reg.is_undef())?.reg.as_virtual();
    let chained = editor[low].opcode.name == "V_ADD_CO_U32_e64"
        && editor[high].opcode.name == "V_ADDC_U32_e64"
        && register(low, Role::CarryOut)? == register(high, Role::Src2)?;
    if !chained {
        return None;
    }
    let (low_part, low_base) = constant_and_register(editor, &editor[low], [Role::Src0, Role::Src1])?;
    let (high_part, high_base) = constant_and_register(editor, &editor[high], [Role::Src0, Role::Src1])?;
    by.extend([low, high]);
    Some(Sum { base: [low_base, high_base], constant: join(Word::of(low_part), Word::of(high_part)).imm(), by })
}

/// Covers the accesses, from the lowest address up, with as few of their own bases as reach them all.
fn share_bases(editor: &mut Editor, mut group: Vec<Member>) {
    let range = group.first().map_or(0..=0, |member| editor[member.id].opcode.offset_range(editor.target()));
    let bits = range.end().count_ones() + 1;
    let offset = |anchor: i64, member: &Member| {
        offset_from(Word::of(anchor), Word::of(member.sum.constant), Word::of(member.offset), bits).get()
    };
    group.sort_by_key(Member::total);
    let mut anchors: Vec<_> = group.iter().map(|member| member.sum.constant).collect();
    anchors.sort_unstable();
    let mut rest = &group[..];
    while let Some(lowest) = rest.first() {
        let beyond = anchors.partition_point(|&anchor| anchor <= lowest.total().saturating_add(1 << (bits - 1)));
        let anchor = anchors[..beyond].last().copied().unwrap_or(lowest.sum.constant);
        let reached: Vec<_> = rest.iter().map_while(|member| Some((member, offset(anchor, member)?.imm()))).collect();
        rest = &rest[reached.len().max(1)..];
        if reached.iter().any(|(member, _)| member.sum.constant != lowest.sum.constant) {
            rebase(editor, anchor, &reached);
        }
    }
}

/// Gives these accesses the address `base + anchor`, each with its new offset.
fn rebase(editor: &mut Editor, anchor: i64, members: &[(&Member, i64)]) -> Option<()> {
    let (first, _) = *members.iter().min_by_key(|(member, _)| editor.rank(member.id))?;
    let address = if first.sum.constant == anchor {
        reread(*editor[first.id].operand(Role::VAddr)?.as_reg()?)
    } else {
        let (address, code) = compute(editor, first.sum.base, anchor)?;
        for mut inst in code {
            forms::inherit(&mut inst, &editor[first.id]);
            editor.insert(Place::Before(first.id), inst);
        }
        address
    };
    let read_later = [address, first.sum.base[0], first.sum.base[1]];
    read_later.iter().filter_map(|reg| reg.reg.as_virtual()).for_each(|vreg| editor.clear_kills(vreg));
    for &(member, offset) in members {
        let opcode = editor[member.id].opcode;
        editor.set_operand(member.id.site(opcode.position(Role::VAddr)?), address);
        editor.set_operand(member.id.site(opcode.position(Role::Offset)?), Operand::Imm(offset));
        editor.fired(PROMOTE_OFFSET);
    }
    Some(())
}

/// Legal code for `base + constant`, with its result.
fn compute(editor: &mut Editor, base: [RegOperand; 2], constant: i64) -> Option<(RegOperand, Vec<Inst>)> {
    let function = &mut *editor.function;
    let target = function.target;
    let carries = [(); 2].map(|()| function.new_vreg(target.lane_mask_class()));
    let mut code = Vec::new();
    let mut sums = Vec::new();
    for (half, name) in ["V_ADD_CO_U32_e64", "V_ADDC_U32_e64"].into_iter().enumerate() {
        let [sum, held] = ["vgpr_32", "sreg_32"].map(|class| function.new_vreg(RegClass::known(class)));
        let addend = Operand::Imm(part(Word::of(constant), half as u32 * 32, 32).imm());
        let mut carry_out = RegOperand::write(carries[half]);
        carry_out.flags.set(RegFlags::DEAD, half == 1);
        let add = |addend: Operand| {
            let operands = [
                (Role::Dst, RegOperand::write(sum).into()),
                (Role::CarryOut, carry_out.into()),
                (Role::Src0, base[half].into()),
                (Role::Src1, addend),
                (Role::Src2, RegOperand::read(carries[0]).into()),
            ];
            forms::if_legal(function, forms::build(function, name, &operands)?)
        };
        match add(addend.clone()) {
            Some(add) => code.push(add),
            None => {
                let hold = [(Role::Dst, RegOperand::write(held).into()), (Role::Src0, addend)];
                code.extend([forms::build(function, "S_MOV_B32", &hold)?, add(RegOperand::read(held).into())?]);
            }
        }
        sums.push((RegOperand::read(sum), HALVES[half]));
    }
    let address = function.new_vreg(RegClass::of(Bank::Vector, 64, target)?);
    code.push(forms::sequence(function, RegOperand::write(address), &sums));
    Some((RegOperand::read(address), code))
}
