//! Bad text gets its cause, its line and its column.

use gcn_tv_mir::{Module, ReadOptions};

use crate::{EVERYTHING, through_llc};

fn error(text: &str) -> String {
    Module::parse(text, &ReadOptions::for_cpu("gfx900")).expect_err(text).to_string()
}

#[test]
fn a_bad_instruction_is_pointed_at() {
    for (line, expected) in [
        ("%0:vgpr_33 = COPY $vgpr0", "4:8: unknown register class `vgpr_33`"),
        ("%0:vgpr_32 = COPY $sgpr1_sgpr2", "4:23: unknown register `$sgpr1_sgpr2`"),
        ("%0:vgpr_32 = COPY %1", "4:23: %1 is given no register class"),
        ("%0:vgpr_32 = COPY %0.sub", "4:26: unknown subregister index `sub`"),
        ("%0:vgpr_32 = COPY %0:sreg_32", "4:26: %0 already has the class `vgpr_32`"),
        ("S_NOP 0 1", "4:13: expected `,` or the end of the line, found `1`"),
        ("S_NOP é", "4:11: expected an operand, found `é`"),
        ("S_NOP 18446744073709551616", "4:11: this number is too large"),
        ("S_BRANCH %bb.7", "4:18: there is no block bb.7; is the file cut off?"),
        ("S_NOP %stack.0", "4:11: the header lists no frame object %stack.0"),
        ("S_NOP 0 :: (load (s32), align 3)", "4:29: an alignment must be a power of two"),
        ("BUNDLE {", "4:12: this bundle is not closed"),
        ("bb.0:", "4:5: bb.0 is defined twice"),
    ] {
        assert_eq!(error(&format!("name: f\nbody: |\n  bb.0:\n    {line}\n...\n")), expected);
    }
}

#[test]
fn a_bad_header_is_pointed_at() {
    assert_eq!(error("name: f\nstack:\n  - { id: 0, size: big }\n"), "3:20: expected a number");
    assert_eq!(error("body: |\n"), "1:1: this function has no `name:`");
    assert_eq!(error("name: f\nname: g\n"), "2:1: the key `name` is given twice; is a `---` missing?");
    assert_eq!(error("name: f\n---\nname: f\n...\n"), "3:1: function `f` is defined twice");
    assert!(error(&format!("name: f\nstack: {}", "[".repeat(100_000))).contains("limit"));
    let unnamed = Module::parse("name: f\n...", &ReadOptions::default()).unwrap_err();
    assert!(unnamed.message.contains("--mcpu"));
}

#[test]
fn a_dump_is_refused_wherever_it_is_cut_off() {
    let options = ReadOptions::for_cpu("gfx90a");
    let function = Module::parse(EVERYTHING, &options).unwrap().functions.remove(0);
    let dump = through_llc("gfx90a", &function.to_string());
    for end in (1..dump.rfind("S_ENDPGM 0").unwrap() + "S_ENDPGM ".len()).step_by(3) {
        let read = Module::parse(&dump[..end], &options);
        assert!(read.is_err() || read.unwrap().functions.is_empty(), "{}", &dump[..end]);
    }
}
