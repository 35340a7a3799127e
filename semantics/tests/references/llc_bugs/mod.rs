//! The bugs of `llc` 22 that the references met, and that no single machine pass can be blamed for.
//!
//! The other checks steer around them. Each file says what goes wrong; the values are model-labelled.

use std::path::Path;

use crate::kernels::{self, STAGES};
use crate::support::target;

struct Bug {
    file: &'static str,
    cpu: &'static str,
    stage: &'static str,
    input: &'static [u32],
    /// What the IR stores from lane 0.
    right: &'static [u32],
    /// Whether [`kernels::compile`] mends it.
    is_repaired: bool,
}

const BUGS: [Bug; 2] = [
    Bug {
        file: "max3-of-signalling-nan.ll",
        cpu: "gfx900",
        stage: STAGES[1],
        input: &[0x7f80_0001, 0x40a0_0000, 0x3f80_0000],
        right: &[0x40a0_0000],
        is_repaired: false,
    },
    Bug {
        file: "dword-through-16-bit-register.ll",
        cpu: "gfx1100",
        stage: STAGES[0],
        input: &[0x1122_3344, 0x5566_7788],
        right: &[0x8877_6655, 0x4433_2211],
        is_repaired: true,
    },
];

#[test]
fn the_bugs_that_are_steered_around_still_show() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/references/llc_bugs");
    let bytes = |dwords: &[u32]| dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<_>>();
    for Bug { file, cpu, stage, input, right, is_repaired } in BUGS {
        let [as_compiled, repaired] = [kernels::compile_unrepaired, kernels::compile].map(|compile| {
            let kernel = compile(&folder, file, target(cpu), stage, &[]).remove(0);
            kernels::run(&kernel, &mut kernels::launch(1, &bytes(input)), 4 * right.len()).unwrap()
        });
        assert_ne!(as_compiled, bytes(right), "llc has fixed {file}, so the references need not avoid it");
        assert_eq!(repaired == bytes(right), is_repaired, "{file}");
    }
}
