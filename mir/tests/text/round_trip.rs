//! What is printed reads as what was read, here and in llc.

use gcn_tv_mir::{
    BlockId, Dialect, FrameIndex, FrameObject, Function, Inst, MemFlags, MemOperand, Module, Opcode, Operand,
};
use gcn_tv_mir::{
    InstFlags, PhysReg, Pointee, ReadOptions, RegClass, RegFile, RegFlags, RegOperand, SubReg, Target, VReg,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{EVERYTHING, llc, through_llc};

fn read(text: &str) -> Module {
    Module::parse(text, &ReadOptions::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn llc_reads_the_print_as_it_reads_the_original() {
    let printed = read(EVERYTHING).to_string();
    assert_eq!(through_llc("gfx90a", &printed), through_llc("gfx90a", EVERYTHING));
    assert!(printed.starts_with("# A comment at the top.\n"));

    let dump = through_llc("gfx90a", EVERYTHING);
    assert_eq!(through_llc("gfx90a", &read(&dump).to_string()), through_llc("gfx90a", &dump));
}

#[test]
fn the_header_is_understood() {
    let function = &read(EVERYTHING).functions[0];
    assert_eq!((function.target.cpu(), function.is_ssa, function.tracks_liveness), ("gfx90a", true, true));
    assert_eq!((function.mode.ieee, function.mode.f32_input_denormals, function.mode.dx10_clamp), (false, false, true));
    assert_eq!(function.abi.kernel_arguments, PhysReg::named("sgpr4_sgpr5"));
    assert!(["sgpr2", "sgpr32", "vgpr9", "m0"].iter().all(|name| function.is_reserved(PhysReg::named(name).unwrap())));
    assert!(!["sgpr4", "vcc", "scc"].iter().any(|name| function.is_reserved(PhysReg::named(name).unwrap())));
    let successors: Vec<_> = function.blocks[0].successors.iter().map(|edge| function[edge.block].number).collect();
    assert_eq!(successors, [5, 9]);
    let line = EVERYTHING.lines().position(|line| line.contains("S_ENDPGM")).unwrap() + 1;
    assert_eq!(function.insts().last().unwrap().line as usize, line);
}

#[test]
fn a_function_prints_as_a_file_of_its_own_even_when_renamed() {
    for mut function in read(EVERYTHING).functions {
        assert_eq!(through_llc("gfx90a", &function.to_string()).matches("\nbody:").count(), 1);
        if function.name == "second" {
            function.name = "it's \"new\": <é>".into();
            assert_eq!(read(&through_llc("gfx90a", &function.to_string())).functions[0].name, function.name);
        }
    }
}

#[test]
fn changes_to_the_header_are_printed_beside_what_is_kept() {
    let mut function = read(EVERYTHING).functions.remove(0);
    function.mode.dx10_clamp = false;
    function.abi.frame_pointer = PhysReg::named("sgpr33").unwrap();
    function.is_ssa = false;
    let again = read(&through_llc("gfx90a", &function.to_string())).functions.remove(0);
    assert_eq!((again.mode, again.is_ssa), (function.mode, false));
    assert_eq!(again.abi.frame_pointer, function.abi.frame_pointer);
    assert_eq!(again.abi.kernel_arguments, function.abi.kernel_arguments);
}

#[test]
fn files_as_editors_save_them_read_the_same() {
    let expected = through_llc("gfx90a", EVERYTHING);
    for variant in [
        EVERYTHING.replace('\n', "\r\n"),
        format!("\u{feff}{EVERYTHING}"),
        EVERYTHING.replace("\n  ", "\n\t").replace("\t  ", "\t\t"),
        EVERYTHING.replace('\n', "  \n"),
        EVERYTHING.replace("\nstack:", "\n# note\nstack: # another").replace("  bb.5:", "# note\n  bb.5:"),
        EVERYTHING.trim_end_matches(['.', '\n']).replace("\n...\n---", "\n---") + "\n    S_ENDPGM 0",
    ] {
        let printed = read(&variant).to_string();
        let added = "x)\n    S_ENDPGM 0\n";
        assert_eq!(through_llc("gfx90a", &printed.replace(added, "x)\n")), expected, "{variant}");
    }
}

#[test]
fn llc_reads_the_wave32_vcc_that_it_prints_itself() {
    let target = Target::new("gfx1100", "").unwrap();
    let function =
        Function::parse_body("bb.0:\nS_CBRANCH_VCCNZ %bb.0, implicit undef $vcc_lo\nbb.1:\nS_ENDPGM 0", target)
            .unwrap();
    let again = read(&through_llc("gfx1100", &function.to_string())).functions.remove(0);
    assert_eq!(again.blocks[0].insts[0].operands, function.blocks[0].insts[0].operands);
}

#[test]
fn a_listing_reads_as_the_mir_of_the_same_point() {
    let ir = "declare void @g(ptr addrspace(5))\n\
              define float @f(<40 x float> %v, i32 %i, float %x) {\n %a = alloca [4 x float], addrspace(5)\n\
              call void @g(ptr addrspace(5) %a)\n %e = extractelement <40 x float> %v, i32 39\n\
              %r = call float @llvm.fma.f32(float %e, float %x, float %x)\n ret float %r\n}";
    let flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-stop-after=finalize-isel", "-print-changed=quiet"];
    let (mir, listings) =
        llc(&[&flags[..], &["-filter-passes=amdgpu-isel,si-fix-sgpr-copies,finalize-isel"]].concat(), ir);
    let function = read(&mir).functions.remove(0);
    let listing = &listings[listings.rfind("# Machine code").unwrap()..listings.rfind("# End machine").unwrap()];
    let listed = function.parse_listing(listing).unwrap();
    let lines = |function: &Function| function.insts().map(|inst| function.show(inst).to_string()).collect::<Vec<_>>();
    assert_eq!(lines(&listed), lines(&function));
    assert_eq!(listed.frame, function.frame);
    assert!(function.frame.iter().any(|object| object.index.fixed) && listing.contains("<regmask"));
}

const VREGS: u32 = 6;

fn operand() -> impl Strategy<Value = Operand> {
    let flags = any::<u16>().prop_map(RegFlags::from_bits_truncate);
    let sub = prop_oneof![
        Just(None),
        (0..64_u8).prop_map(|first| Some(SubReg { first, halves: 1 })),
        (0..20_u8, 1..=12_u8).prop_map(|(first, count)| Some(SubReg::dwords(first, count))),
    ];
    let physical = (prop::sample::select(&[RegFile::Vgpr, RegFile::Agpr, RegFile::Sgpr][..]), 0..20_u16, 1..=12_u16);
    let register = prop_oneof![
        (0..VREGS, sub).prop_map(|(index, sub)| RegOperand { sub, ..RegOperand::read(VReg(index)) }),
        physical.prop_map(|(file, index, count)| RegOperand::read(PhysReg::new(file, index * 4, count))),
    ];
    prop_oneof![
        4 => (register, flags).prop_map(|(register, flags)| RegOperand { flags, ..register }.into()),
        1 => any::<i64>().prop_map(Operand::Imm),
        1 => (0..2_u32).prop_map(|index| Operand::Block(BlockId(index))),
        1 => Just(Operand::Frame(FrameIndex { fixed: false, id: 3 })),
    ]
}

fn memory_operand() -> impl Strategy<Value = MemOperand> {
    let parts = (any::<u16>(), prop::option::of(1..100_u64), 0..9_u32, any::<i32>(), prop::option::of(0..8_u32));
    parts.prop_map(|(flags, bytes, space, offset, alignment)| {
        let mut memory = MemOperand::new(MemFlags::from_bits_truncate(flags) | MemFlags::LOAD, bytes, space);
        memory.offset = offset.into();
        memory.base_alignment = alignment.map(|power| 1 << power);
        memory.pointee = if space == 5 { Pointee::Frame(FrameIndex { fixed: false, id: 3 }) } else { Pointee::Unknown };
        memory
    })
}

fn inst() -> impl Strategy<Value = Inst> {
    let name = prop::sample::select(&["COPY", "V_ADD_F32_e64", "S_BRANCH", "NO_SUCH_OPCODE"][..]);
    let parts =
        (name, any::<u32>(), prop::collection::vec(operand(), 0..6), prop::collection::vec(memory_operand(), 0..3));
    parts.prop_map(|(name, flags, mut operands, memory)| {
        operands.sort_by_key(|operand| operand.as_reg().is_some_and(RegOperand::is_implicit));
        let mut inst = Inst::new(Opcode::named(name, Dialect::default()), operands);
        (inst.flags, inst.memory) = (InstFlags::from_bits_truncate(flags), memory);
        inst
    })
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn print_then_read_is_the_identity(blocks in [prop::collection::vec(inst(), 0..5), prop::collection::vec(inst(), 0..5)]) {
        let mut function = Function::new("f", Target::new("gfx90a", "").unwrap());
        (0..VREGS).for_each(|_| _ = function.new_vreg(RegClass::known("vreg_1024")));
        function.frame.push(FrameObject::new(FrameIndex { fixed: false, id: 3 }, 16, 4));
        for mut insts in blocks {
            insts.iter_mut().take(1).for_each(|head| head.flags.remove(InstFlags::IN_BUNDLE));
            let block = function.new_block();
            function[block].insts = insts;
        }
        function.is_ssa = function.has_single_definitions();
        function.renumber();
        let mut again = Function::parse(&function.to_string(), &ReadOptions::for_cpu("gfx90a")).unwrap();
        again.blocks.iter_mut().flat_map(|block| &mut block.insts).for_each(|inst| inst.line = 0);
        prop_assert_eq!(again, function);
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn damaged_text_is_refused_or_prints_stably(at in 0..EVERYTHING.len(), removed in 0..12_usize, added in "[ -~\n\té]{0,3}") {
        let text = format!("{}{added}{}", &EVERYTHING[..at], EVERYTHING.get(at + removed..).unwrap_or_default());
        let options = ReadOptions::for_cpu("gfx90a");
        match Module::parse(&text, &options) {
            Err(error) => prop_assert!(error.line as usize <= text.lines().count() + 1),
            Ok(module) => {
                for function in &module.functions {
                    function.insts().flat_map(|inst| &inst.memory).for_each(|memory| _ = function.pointer(&memory.pointee));
                }
                let count = |module: &Module| module.functions.iter().flat_map(Function::insts).count();
                let again = Module::parse(&module.to_string(), &options);
                prop_assert_eq!(again.as_ref().map(count), Ok(count(&module)), "{}", text);
            }
        }
    }
}

#[test]
fn the_spellings_of_later_releases_are_understood_and_kept() {
    let statement = "INLINEASM &\"v_not_b32 $0, $1\", sideeffect attdialect, regdef:VGPR_32, def %1, reguse tiedto:$0, \
        %0(tied-def 3), imm, 7, clobber, implicit-def early-clobber $vgpr5, implicit $exec";
    let text = format!(
        "--- |\n  target triple = \"amdgpu9.0a-amd-amdhsa\"\n  define void @f() {{\n    ret void\n  }}\n...\n---\nname: f\n\
        registers:\n  - {{ id: 0, class: vgpr_32, split-from: '', assigned-phys: '' }}\n  \
        - {{ id: 1, class: vgpr_32, split-from: '%0', assigned-phys: '$vgpr5' }}\nbody: |\n  bb.0:\n    {statement}\n...\n"
    );
    let module = read(&text);
    let function = &module.functions[0];
    assert_eq!(function.target.cpu(), "gfx90a");
    let asm = function.insts().next().unwrap().as_inline_asm().unwrap();
    let groups: Vec<_> = asm.groups.iter().map(|it| (it.operands.start, it.names_registers, it.is_matched)).collect();
    assert_eq!(groups, [(3, false, false), (5, false, true), (7, true, false), (9, true, false)]);
    assert!(asm.has_effects());
    let printed = module.to_string();
    assert!(printed.contains("sideeffect attdialect, regdef:VGPR_32, def %1"), "{printed}");
    assert!(printed.contains("reguse tiedto:$0, %0:vgpr_32(tied-def 3), imm, 7, clobber, "), "{printed}");
    assert_eq!(read(&printed).functions[0].entries_beside(function)["registers.%1.assigned-phys"], "'$vgpr5'");
    let processors =
        ["amdgpu12.01", "amdgpu9.4-amd-amdpal", "amdgpu11", "amdgpu", "amdgpu13.10"].map(Target::processor_in);
    assert_eq!(processors, [Some("gfx1201"), Some("gfx9-4-generic"), Some("gfx11-generic"), None, None]);
}

#[test]
fn later_releases_name_the_counters_of_a_wait() {
    // The numbers are those of llvm-mc.
    for (cpu, wait, number) in [
        ("gfx700", "S_WAITCNT .Vmcnt_1", Some(0xf71)),
        ("gfx900", "S_WAITCNT_soft .Vmcnt_17_Lgkmcnt_0", Some(0x4071)),
        ("gfx1030", "S_WAITCNT .AllOff", Some(0xff7f)),
        ("gfx1100", "S_WAITCNT .Expcnt_1_Lgkmcnt_2", Some(0xfc21)),
        ("gfx1200", "S_WAITCNT_DEPCTR .VaVdst_1_VmVsrc_1", Some(0x1f87)),
        ("gfx1200", "S_WAIT_LOADCNT_DSCNT .Loadcnt_2", Some(0x23f)),
        ("gfx700", "S_WAITCNT .Vmcnt_17", None),
        ("gfx700", "S_WAITCNT .Dscnt_0", None),
        ("gfx700", "S_WAITCNT .Vmcnt", None),
    ] {
        let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {wait}\n...\n");
        let module = Module::parse(&text, &ReadOptions::for_cpu(cpu)).unwrap();
        assert_eq!(module.functions[0].insts().next().unwrap().operands[0].as_imm(), number, "{wait}");
    }
}

#[test]
fn later_flags_types_and_hints_are_kept() {
    let lines = [
        "$vgpr1 = lr-split COPY $vgpr0",
        "$vgpr2 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec, implicit $flat_scr :: \
         (load (<2 x bf16>), !mem.cache_hint !0)",
    ];
    let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n...\n", lines.join("\n    "));
    let printed = Module::parse(&text, &ReadOptions::for_cpu("gfx900")).unwrap().to_string();
    assert!(lines.iter().all(|line| printed.contains(line)), "{printed}");
}
