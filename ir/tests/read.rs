//! What the reader makes of each spelling, and of bad text.

use gcn_tv_ir::*;

const EVERYTHING: &str = include_str!("everything.ll");

fn constant(text: &str) -> Value {
    Module::default().parse_constant(text).unwrap_or_else(|| panic!("{text}")).value
}

fn error(text: &str) -> String {
    Module::parse(text).and_then(|module| module.read_bodies()).unwrap_err().to_string()
}

#[test]
fn a_module_is_read_with_any_line_ends() {
    for text in [EVERYTHING.into(), EVERYTHING.replace('\n', "\r\n").replace("  ", "\t")] {
        let module = Module::parse(&text).unwrap();
        let lds = module.variable("lds").unwrap();
        assert_eq!(lds.ty.to_string(), "[4 x { i8, <{ i8, i32 }>, ptr }]");
        assert_eq!((module.layout.alloc_size(&lds.ty), module.absolute_address(lds)), (64, Some(32)));
        assert_eq!(module.variable("text").unwrap().initializer.as_ref().unwrap().part(1).unwrap().to_u64(), Some(10));
        assert!(module.alias("other").unwrap().linkage.is_interposable());

        let kernel = module.function("kernel").unwrap();
        assert_eq!(kernel.convention, CallingConvention::Kernel);
        assert_eq!(kernel.attributes.string("target-cpu"), Some("gfx942"));
        assert_eq!(kernel.parameters[1].attributes.range().unwrap().1.to_u64(), Some(0xffff_ffff));
        assert_eq!(kernel.parameters[2].attributes.integer("nofpclass"), Some(0x203));

        let body = module.body(kernel).unwrap();
        assert_eq!(body.blocks.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["1", "loop", "the end"]);
        assert_eq!(body[body.blocks[0].terminator()].operation.successors(), [BlockId(2), BlockId(1)]);
        let location = module.source_location(&body.instructions[0]);
        assert_eq!(location, Some(SourceLocation { file: "a.cl".into(), line: 7, column: 3 }));
        let [atomic, shuffle, load] = [4, 5, 6].map(|at| &body.instructions[at]);
        assert_eq!((atomic.line, &*body[atomic.result.unwrap()].name), (20, "2"));
        assert!(
            matches!(&shuffle.operation, Operation::ShuffleVector { mask, .. } if *mask == [Some(3), None, Some(0)])
        );
        assert!(matches!(load.operation, Operation::Load { access: Access { align: 16, .. }, .. }));
    }
}

#[test]
fn each_spelling_of_a_float_has_its_bits() {
    for (text, bits) in [
        ("float 1.5", 0x3fc0_0000),
        ("float 1.000000e-01", 0x3dcc_cccd),
        ("float 0x3FB99999A0000000", 0x3dcc_cccd),
        ("float 0x36A0000000000000", 1),
        ("float 0xFFF0000020000000", 0xff80_0001),
        ("float f0x3DCCCCCD", 0x3dcc_cccd),
        ("float -0x1.0p-126", 0x8080_0000),
        ("float +snan(0x1)", 0x7f80_0001),
        ("float -nan(0x2)", 0xffc0_0002),
        ("double -0.0", 1 << 63),
        ("double 0x1", 1),
        ("double +inf", 0x7ff << 52),
        ("half 0xH3C00", 0x3c00),
        ("half 1.275630e-01", 0x3015),
        ("half 65520.0", 0x7c00),
        ("half -qnan", 0xfe00),
        ("bfloat 0xR3F80", 0x3f80),
        ("bfloat 2.0", 0x4000),
        ("fp128 0xL00000000000000013FFF000000000000", 0x3fff << 112 | 1),
        ("fp128 1.0", 0x3fff << 112),
        ("x86_fp80 -1.0", 0xbfff_8000 << 48),
    ] {
        assert_eq!(constant(text), Value::Float(bits), "{text}");
    }
}

#[test]
fn integers_have_any_width() {
    for (text, words) in [
        ("i1 true", &[1][..]),
        ("i8 -1", &[0xff]),
        ("i16 s0x8", &[0xfff8]),
        ("i64 18446744073709551615", &[u64::MAX]),
        ("i65 -2", &[u64::MAX - 1, 1]),
        ("i130 -18446744073709551616", &[0, u64::MAX, 3]),
        ("i128 u0x10000000000000002", &[2, 1]),
    ] {
        assert!(matches!(constant(text), Value::Integer(it) if it.words() == words), "{text}");
    }
}

#[test]
fn types_have_the_sizes_of_amdgcn() {
    let module = Module::default();
    for (ty, sizes) in [
        ("i1", [1, 1, 1]),
        ("i48", [6, 8, 8]),
        ("i128", [16, 16, 8]),
        ("<3 x i16>", [6, 8, 8]),
        ("<5 x float>", [20, 32, 32]),
        ("<9 x i1>", [2, 2, 2]),
        ("ptr addrspace(7)", [20, 32, 32]),
        ("{ i8, double, i8 }", [24, 24, 8]),
        ("[3 x <3 x i8>]", [12, 12, 4]),
    ] {
        let (layout, ty) = (&module.layout, module.parse_constant(&format!("{ty} undef")).unwrap().ty);
        assert_eq!([layout.store_size(&ty), layout.alloc_size(&ty), layout.alignment(&ty)], sizes, "{ty}");
    }
}

#[test]
fn a_fault_has_its_line_and_column() {
    for (body, expected) in [
        ("%y = add i32 %x, %z\n  ret void", "2:20: `%z` is not defined"),
        ("%y = add i64 %x, 1", "2:16: `%x` has type `i64` here, and `i32` earlier"),
        ("%y = fadd i32 %x, 1", "2:8: this operation cannot be applied so to `i32`, `i32`"),
        ("%x = add i32 1, 1", "2:3: `%x` is defined twice"),
        ("%y = addd i32 1, 1", "2:8: `addd` is not a known instruction"),
        ("call void @g()", "2:13: `@g` is not defined"),
        ("br label %nowhere", "2:12: `%nowhere` is not defined"),
        ("ret i32 0", "2:3: this has type `i32`, and not `void`"),
        ("fence acquire", "3:1: expected an instruction, not `}`"),
        ("{", "1:24: this `{` is not closed"),
    ] {
        assert_eq!(error(&format!("define void @f(i32 %x) {{\n  {body}\n}}")), expected);
    }
    assert_eq!(error("%a = type { %a }"), "1:13: the type `%a` is not defined, or holds itself");
}

#[test]
fn a_fault_spoils_only_its_own_definition() {
    let (module, fault) = Module::parse_partly("@a = global what 0\n@b = global i8 0\n");
    assert_eq!((fault.unwrap().line, module.variables.len()), (1, 1));
    let (module, fault) = Module::parse_partly("declare void @f()\ndefine void @f() { ret void }\n");
    assert!(fault.is_some() && module.function("f").unwrap().is_definition());
}

#[test]
fn nesting_and_growth_have_limits() {
    assert!(error(&format!("@a = global {}", "<{".repeat(10_000) + &"}>".repeat(10_000))).contains("limit of 128"));
    assert!(error(&format!("!0 = {}", "!{".repeat(10_000) + &"}".repeat(10_000))).contains("limit of 128"));
    let doubling: String = (0..60).map(|it| format!("%t{} = type {{ %t{it}, %t{it} }}\n", it + 1)).collect();
    assert!(error(&format!("%t0 = type i8\n{doubling}")).contains("65536 parts"));
}

#[test]
fn no_cut_or_changed_text_panics() {
    let bytes = EVERYTHING.as_bytes();
    for at in 0..bytes.len() {
        fuzz(&bytes[..at]);
        for other in [&b""[..], b"\"", b"0", b"(", "é".as_bytes(), b" "] {
            fuzz(&[&bytes[..at], other, &bytes[at + 1..]].concat());
        }
    }
}
