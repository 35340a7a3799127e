//! The families of `si-load-store-opt`.

use gcn_tv_mir::{Addressing, Bank, Effects, Encoding, Opcode, Role};

use super::code::{Code, Draft, Opcodes, PROCESSORS};
use super::{Family, Member};
use crate::sweep::choices::Choices;
use crate::sweep::formats::formats;

const PASS: &str = "si-load-store-opt";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: PASS,
        name: "lds-offsets",
        members: "two LDS reads or writes of 4 or 8 bytes, at each pair of offsets around the limits of the paired \
                  forms",
        build: lds_offsets,
    },
    Family {
        pass: PASS,
        name: "widths",
        members: "each scalar, buffer, flat and global access of whole dwords, with one of each width just above, \
                  just below, overlapping or apart; at the start and the end of the offset range; with equal or \
                  other policies",
        build: widths,
    },
    Family {
        pass: PASS,
        name: "between",
        members: "two adjacent accesses of each of those opcodes and of LDS, around a load or store that may alias, a \
                  reader, a barrier, a change of exec or of M0; or with one volatile; or four in a row",
        build: between,
    },
    Family {
        pass: PASS,
        name: "formats",
        members: "two typed accesses of each pair of widths, the first of each format, the second of that kind with \
                  each number of components, next to it or a dword away",
        build: typed,
    },
    Family {
        pass: PASS,
        name: "channels",
        members: "two image loads or samples with each pair of dmasks, plain or with tfe, lwe, d16 or another unorm",
        build: channels,
    },
    Family {
        pass: PASS,
        name: "address-sums",
        members: "two global or flat accesses at a base plus each pair of constants around the offset range and 2^32",
        build: address_sums,
    },
];

const DWORDS: [&str; 5] = ["DWORD", "DWORDX2", "DWORDX3", "DWORDX4", "DWORDX8"];

fn moves_dwords(opcode: Opcode) -> bool {
    let stems = [
        "S_LOAD",
        "S_BUFFER_LOAD",
        "BUFFER_LOAD",
        "BUFFER_STORE",
        "FLAT_LOAD",
        "FLAT_STORE",
        "GLOBAL_LOAD",
        "GLOBAL_STORE",
    ];
    let is_plain = |(stem, width)| stems.contains(&stem) && DWORDS.contains(&width);
    opcode.operation.rsplit_once('_').is_some_and(is_plain) && opcode.spec(Role::Offset).is_some()
}

fn is_lds(opcode: Opcode) -> bool {
    matches!(opcode.operation, "DS_READ_B32" | "DS_READ_B64" | "DS_WRITE_B32" | "DS_WRITE_B64")
}

fn stores(opcode: Opcode) -> bool {
    opcode.effects.contains(Effects::STORES)
}

fn bytes(opcode: Opcode) -> i64 {
    opcode.spec(if stores(opcode) { Role::Data0 } else { Role::Dst }).map_or(0, |data| i64::from(data.bits / 8))
}

/// An access by `opcode` through the same registers as `model`, which must be complete.
fn like(model: &Draft, opcode: Opcode, offset: i64) -> Draft {
    let mut draft = Draft::of(opcode);
    let shared = model
        .opcode
        .operands
        .iter()
        .zip(&model.operands)
        .filter(|(spec, _)| !matches!(spec.role, Role::Dst | Role::Data0));
    let mut shared: Vec<_> = shared.collect();
    for (spec, operand) in opcode.operands.iter().zip(&mut draft.operands) {
        *operand =
            shared.iter().position(|it| it.0.role == spec.role).and_then(|position| shared.remove(position).1.clone());
    }
    draft.set(Role::Offset, offset);
    let space = match opcode.encoding {
        Encoding::DataShare => 3,
        Encoding::ScalarMemory => 4,
        Encoding::Flat => 0,
        Encoding::Global => 1,
        _ => 8,
    };
    let access = if stores(opcode) { "store" } else { "load" };
    draft.memory = Some(format!("{access} (s{}), align 4, addrspace {space}", bytes(opcode) * 8));
    draft
}

fn pick_model(opcodes: &Opcodes, choices: &mut Choices) -> Option<(Code, Draft)> {
    let (mut code, mut model) = opcodes.pick(choices)?;
    code.complete(&mut model)?;
    Some((code, model))
}

fn emit_all(mut code: Code, accesses: impl IntoIterator<Item = Draft>) -> Option<Member> {
    accesses.into_iter().try_for_each(|mut access| code.emit_observed(&mut access))?;
    code.end()
}

fn lds_offsets(choices: &mut Choices) -> Option<Member> {
    static LDS: Opcodes = Opcodes::with(is_lds);
    let (code, model) = pick_model(&LDS, choices)?;
    let size = bytes(model.opcode);
    let elements = [0, 1, 64, 255, 256, 257, 320, 255 * 64, 256 * 64, 4097, 4161].map(|elements| elements * size);
    let offsets = elements.into_iter().filter(|&offset| offset < 1 << 16).chain([2, size + 4, 65536 - size]);
    let offsets = [choices.among(offsets.clone())?, choices.among(offsets)?];
    emit_all(code, offsets.map(|offset| like(&model, model.opcode, offset)))
}

fn widths(choices: &mut Choices) -> Option<Member> {
    static PLAIN: Opcodes = Opcodes::with(moves_dwords);
    let (code, model) = pick_model(&PLAIN, choices)?;
    let (first, stem) = (model.opcode, model.opcode.operation.rsplit_once('_')?.0);
    let stems = [stem.to_owned()].into_iter().chain(stem.strip_prefix("FLAT").map(|rest| format!("GLOBAL{rest}")));
    let others = stems.flat_map(|stem| DWORDS.map(|width| first.with_operation(&format!("{stem}_{width}"))));
    let second = choices.among(others.flatten().filter(|opcode| opcode.exists_on(code.target)))?;
    let range = first.offset_range(code.target);
    let distances = [bytes(first), -bytes(second), bytes(first) - 4, bytes(first) + 4];
    let (start, distance) = match choices.below(7) {
        4 => (range.end() - 3 - bytes(first), bytes(first)),
        5 => (*range.start(), bytes(first)),
        6 => (2, bytes(first)),
        index => (64, distances[index]),
    };
    let mut accesses = [like(&model, first, start), like(&model, second, start + distance)];
    if start == 64 && distance == bytes(first) {
        match choices.below(4) {
            0 => {}
            1 => accesses[1].set(Role::CachePolicy, 1)?,
            2 => accesses.iter_mut().try_for_each(|access| access.set(Role::CachePolicy, 1))?,
            _ => accesses.iter_mut().try_for_each(|access| access.set(Role::Swizzle, 1))?,
        }
    }
    emit_all(code, accesses)
}

fn between(choices: &mut Choices) -> Option<Member> {
    static NARROW: Opcodes = Opcodes::with(|opcode| is_lds(opcode) || (moves_dwords(opcode) && bytes(opcode) <= 8));
    let (mut code, model) = pick_model(&NARROW, choices)?;
    let at = |index: i64| like(&model, model.opcode, 64 + index * bytes(model.opcode));
    let (mut first, mut second) = (at(0), at(1));
    let case = choices.below(10);
    match case {
        0 => first.memory = first.memory.map(|memory| format!("volatile {memory}")),
        1 => second.set(Role::Gds, 1)?,
        2 => first.set(Role::Gds, 1).and(second.set(Role::Gds, 1))?,
        3 => return emit_all(code, [at(0), at(2), at(3), at(1)]),
        _ => {}
    }
    let loaded = code.emit(&mut first)?;
    loaded.iter().for_each(|value| code.observe(value));
    match case {
        4 | 5 => {
            let swap = [("LOAD", "STORE"), ("READ", "WRITE")]
                .map(|(load, store)| if stores(model.opcode) { (store, load) } else { (load, store) });
            let name = swap.into_iter().fold(model.opcode.name.to_owned(), |name, (from, to)| name.replace(from, to));
            let mut other = like(&model, code.draft(&name)?.opcode, 64 + choices.below(3) as i64 * bytes(model.opcode));
            if case == 5 {
                other.operands[other.opcode.position(Role::VAddr)?] = None;
            }
            code.emit_observed(&mut other)?;
        }
        6 => _ = code.narrow_exec(),
        7 => code.line("$m0 = S_MOV_B32 68"),
        8 => code.line("ATOMIC_FENCE 6, 2"),
        9 => {
            let part = if bytes(model.opcode) > 4 { ".sub1" } else { "" };
            let read = code.define("vgpr_32", format_args!("V_NOT_B32_e32 {}{part}, EXEC", loaded.first()?));
            code.observe(read);
        }
        _ => {}
    }
    emit_all(code, [second])
}

fn typed(choices: &mut Choices) -> Option<Member> {
    const COMPONENTS: [&str; 3] = ["X", "XY", "XYZ"];
    static TYPED: Opcodes = Opcodes::with(|opcode| {
        opcode.encoding == Encoding::TypedBuffer
            && opcode.addressing == Addressing::VectorOffset
            && !["D16", "exact", "TFE", "XYZW"].iter().any(|word| opcode.has_word(word))
    });
    let (code, model) = pick_model(&TYPED, choices)?;
    let stem = model.opcode.operation.rsplit_once('_')?.0;
    let second = model.opcode.with_operation(&format!("{stem}_{}", choices.of(COMPONENTS)))?;
    let all = formats(code.target.generation());
    let format =
        choices.among(all.iter().filter(|format| format.components < 4 && matches!(format.kind, 0 | 5 | 7)))?;
    let other = choices.among(all.iter().filter(|other| (other.bytes, other.kind) == (format.bytes, format.kind)))?;
    let distance = if choices.flag() { bytes(model.opcode) } else { i64::from(format.bytes) * bytes(model.opcode) / 4 };
    let mut accesses = [like(&model, model.opcode, 16), like(&model, second, 16 + distance)];
    accesses[0].set(Role::Format, format.code).and(accesses[1].set(Role::Format, other.code))?;
    emit_all(code, accesses)
}

fn channels(choices: &mut Choices) -> Option<Member> {
    static IMAGES: Opcodes = Opcodes::with(|opcode| {
        matches!(opcode.operation, "IMAGE_LOAD" | "IMAGE_SAMPLE_L")
            && opcode.name.contains("_V1_V2")
            && !opcode.has_word("nortn")
    });
    let (code, mut model) = pick_model(&IMAGES, choices)?;
    // Two address registers are two coordinates, or one and a level of detail.
    model.set(Role::Dim, u8::from(model.opcode.operation == "IMAGE_LOAD"));
    let masks = [1 + choices.below(14), 1 + choices.below(14)];
    let field = if masks[0] & masks[1] == 0 {
        choices.of([None, Some(Role::Tfe), Some(Role::Lwe), Some(Role::D16), Some(Role::Unorm)])
    } else {
        None
    };
    let access = |index: usize| {
        let dwords = match field {
            Some(Role::Tfe | Role::Lwe) if index == 1 => masks[index].count_ones() + 1,
            Some(Role::D16) => masks[index].count_ones().div_ceil(2),
            _ => masks[index].count_ones(),
        };
        let mut draft =
            like(&model, code.draft(&model.opcode.name.replacen("_V1_", &format!("_V{dwords}_"), 1))?.opcode, 0);
        draft.set(Role::Dmask, masks[index]);
        field.filter(|&field| index == 1 || field == Role::D16).map_or(Some(()), |field| draft.set(field, 1))?;
        Some(draft)
    };
    let accesses = [access(0)?, access(1)?];
    emit_all(code, accesses)
}

fn address_sums(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(PROCESSORS), choices);
    let mut model = code.draft(choices.of(["GLOBAL_LOAD_DWORD", "GLOBAL_STORE_DWORD", "FLAT_LOAD_DWORD"]))?;
    code.complete(&mut model)?;
    let (base, pair) = (model.get(Role::VAddr)?, code.class(Bank::Vector, 64)?.name());
    let (reach, by_halves) = (model.opcode.offset_range(code.target).end() + 1, choices.flag());
    let offset = choices.of([0, 8]);
    for _ in 0..2 {
        let constant = choices.of([16, reach, 2 * reach - 16, 2 * reach + 16, -reach, 0xffff_fff0, 0x1_0000_0010]);
        let [low, high] =
            [constant, constant >> 32].map(|half| code.define("sreg_32", format_args!("S_MOV_B32 {}", half as i32)));
        let address = if by_halves {
            let mut add = code.draft("V_ADD_CO_U32_e64")?;
            add.set(Role::Src0, format_args!("{base}.sub0")).and(add.set(Role::Src1, low))?;
            let [low, carry] = <[_; 2]>::try_from(code.emit(&mut add)?).ok()?;
            let mut add = code.draft("V_ADDC_U32_e64")?;
            let high = code.define("vgpr_32", format_args!("COPY {high}"));
            add.set(Role::Src0, format_args!("{base}.sub1"))
                .and(add.set(Role::Src1, high))
                .and(add.set(Role::Src2, carry))?;
            let high = code.emit(&mut add)?.swap_remove(0);
            code.define(pair, format_args!("REG_SEQUENCE {low}, %subreg.sub0, {high}, %subreg.sub1"))
        } else {
            let mut add = code.draft("V_LSHL_ADD_U64_e64")?;
            let whole = code.define("sreg_64", format_args!("REG_SEQUENCE {low}, %subreg.sub0, {high}, %subreg.sub1"));
            add.set(Role::Src0, &base).and(add.set(Role::Src1, 0)).and(add.set(Role::Src2, whole))?;
            code.emit(&mut add)?.swap_remove(0)
        };
        let mut access = like(&model, model.opcode, offset);
        access.set(Role::VAddr, address);
        code.emit_observed(&mut access)?;
    }
    code.end()
}
