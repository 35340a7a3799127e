//! Matrix instructions against a plain product.
//!
//! The semantics go from a lane to the element that it holds. Here elements are sent to lanes, by the manuals' formulas.

use gcn_tv_mir::{Function, PhysReg, RegFile};
use gcn_tv_semantics::float::Format;
use gcn_tv_semantics::operator::ones;

use crate::support::{Random, final_operands, input_with, run_then, target, vgpr};

/// An element's width, and its format unless it is a signed integer.
type Element = (usize, Option<Format>);

const I8: Element = (8, None);
const I32: Element = (32, None);
const F16: Element = (16, Some(Format::F16));
const BF16: Element = (16, Some(Format::Bf16));
const F32: Element = (32, Some(Format::F32));
const F64: Element = (64, Some(Format::F64));

/// The target, the instruction with its three sources, the blocks, size and depth, and the elements of A and of C.
const CASES: [(&str, &str, [usize; 3], Element, Element); 14] = [
    ("gfx90a", "V_MFMA_F32_32X32X2F32_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [1, 32, 2], F32, F32),
    ("gfx90a", "V_MFMA_F32_16X16X4F32_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [1, 16, 4], F32, F32),
    ("gfx90a", "V_MFMA_F32_32X32X1F32_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [2, 32, 1], F32, F32),
    ("gfx90a", "V_MFMA_F32_32X32X8F16_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [1, 32, 8], F16, F32),
    ("gfx90a", "V_MFMA_F32_4X4X4F16_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [16, 4, 4], F16, F32),
    ("gfx90a", "V_MFMA_F32_16X16X4BF16_1K_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [4, 16, 4], BF16, F32),
    ("gfx942", "V_MFMA_I32_16X16X32I8_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [1, 16, 32], I8, I32),
    ("gfx942", "V_MFMA_F64_16X16X4F64_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [1, 16, 4], F64, F64),
    ("gfx942", "V_MFMA_F64_4X4X4F64_vgprcd_e64 {A}, {B}, {C}, 0, 0, 0", [4, 4, 4], F64, F64),
    ("gfx1100", "V_WMMA_F32_16X16X16_F16_threeaddr_w32 8, {A}, 8, {B}, 8, {C}, 0, 0", [1, 16, 16], F16, F32),
    (
        "gfx1100+wavefrontsize64",
        "V_WMMA_I32_16X16X16_IU8_threeaddr_w64 9, {A}, 9, {B}, 8, {C}, 0, 0, 0",
        [1, 16, 16],
        I8,
        I32,
    ),
    ("gfx1201", "V_WMMA_F32_16X16X16_F16_w32_threeaddr 8, {A}, 8, {B}, 8, {C}, 0, 0", [1, 16, 16], F16, F32),
    ("gfx1201", "V_WMMA_F16_16X16X16_F16_w32_threeaddr 8, {A}, 8, {B}, 8, {C}, 0, 0", [1, 16, 16], F16, F16),
    (
        "gfx1201+wavefrontsize64",
        "V_WMMA_F32_16X16X16_BF16_w64_threeaddr 8, {A}, 8, {B}, 8, {C}, 0, 0",
        [1, 16, 16],
        BF16,
        F32,
    ),
];

/// Registers, as dwords by lane.
#[derive(Default)]
struct Held(Vec<[u64; 64]>);

impl Held {
    fn put(&mut self, (width, format): Element, (lane, item): (usize, usize), value: i64) {
        let bits = format.map_or(value as u64 & ones(width as u8), |format| format.encode(value as f64));
        for part in 0..width.div_ceil(32) {
            let dword = item * width / 32 + part;
            self.0.resize(self.0.len().max(dword + 1), [0; 64]);
            self.0[dword][lane] |= (bits >> (32 * part) & ones(32)) << (item * width % 32);
        }
    }
}

#[test]
fn matrix_instructions_multiply_matrices() {
    let mut random = Random(4);
    for (name, instruction, [blocks, size, depth], factor, sum) in CASES {
        let (target, run) = (target(name), depth * size * blocks / 64);
        let wave = target.wave_size() as usize;
        let factor_places = |block: usize, line: usize, k: usize| match &name[..5] {
            "gfx11" => (line..wave).step_by(16).map(|lane| (lane, k)).collect(),
            "gfx12" if wave == 32 => vec![(16 * (k / 4 % 2) + line, 4 * (k / 8) + k % 4)],
            "gfx12" => vec![(16 * (k / 4) + line, k % 4)],
            _ => vec![(line + size * (block + blocks * (k / run)), k % run)],
        };
        let sum_place = |block: usize, i: usize, j: usize| match &name[..5] {
            "gfx11" => (16 * i % wave + j, 16 * i / wave),
            "gfx12" if wave == 32 => (16 * (i / 8) + j, i % 8),
            "gfx12" => (32 * (i / 4 % 2) + 16 * (i / 8) + j, i % 4),
            _ if sum == F64 => (16 * (i % 4) + size * block + j, i / 4),
            _ => {
                let side_by_side = (256 / (size * size)).max(1);
                let rows = 64 / side_by_side / size;
                let item = i % 4 + 4 * (i / (4 * rows) + size / (4 * rows) * (block / side_by_side));
                (j + size * (i / 4 % rows + rows * (block % side_by_side)), item)
            }
        };

        let [mut a, mut b, mut c, mut d] = std::array::from_fn(|_| Held::default());
        for block in 0..blocks {
            let mut matrix = |held: &mut Held| -> Vec<Vec<i64>> {
                let mut element = |line, k| {
                    let value = random.below(15) as i64 - 7;
                    factor_places(block, line, k).into_iter().for_each(|place| held.put(factor, place, value));
                    value
                };
                (0..size).map(|line| (0..depth).map(|k| element(line, k)).collect()).collect()
            };
            let (rows, columns) = (matrix(&mut a), matrix(&mut b));
            for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
                let (addend, product) =
                    (random.below(99) as i64, rows[i].iter().zip(&columns[j]).map(|(a, b)| a * b).sum::<i64>());
                c.put(sum, sum_place(block, i, j), addend);
                d.put(sum, sum_place(block, i, j), product + addend);
            }
        }

        let (mut text, mut input) =
            (format!("{{D}} = {instruction}\nS_ENDPGM 0, implicit {{D}}"), input_with(u64::MAX));
        for ((letter, held), first) in
            [("{A}", &a), ("{B}", &b), ("{C}", &c), ("{D}", &d)].into_iter().zip((0..).step_by(32))
        {
            text = text.replace(
                letter,
                &format!("${}", PhysReg::new(RegFile::Vgpr, first, held.0.len() as u16)).replace("$$", "$"),
            );
            input.registers.extend(
                held.0.iter().zip(first..96).map(|(lanes, index)| (vgpr(index), lanes.map(|dword| dword as u32))),
            );
        }
        let result = run_then(&Function::parse_body(&text, target).unwrap(), &mut input, final_operands).unwrap();
        assert_eq!(result.len(), d.0.len());
        assert!(result.iter().zip(&d.0).all(|(ours, plain)| ours[..wave] == plain[..wave]), "{instruction} on {name}");
    }
}
