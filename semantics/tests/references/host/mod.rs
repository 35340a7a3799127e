//! The same function on the host's processor, and on our interpreter, both as IR and compiled for a GPU.
//!
//! This ties whole sequences to what LLVM means by them, modifiers, memory and control flow included. A division that
//! comes out right in every bit also vouches for the stand-ins of the approximate instructions that it is built on.

mod expressions;
mod generate;
mod types;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gcn_tv_semantics::lower::Reading;

use self::generate::{CELL, Generated, INPUT_ROWS, OUTPUT_ROWS, ROW, generate};
use crate::kernels::{self, STAGES};
use crate::support::{Random, output, setting, target};

/// One start of `llc` serves this many functions.
const BATCH: u64 = 100;

/// The IR is run with exact operations, and with the sequences that a proof may take for them.
const READINGS: [Reading; 2] = [Reading::Usual, Reading::Chosen];

fn kernel(seed: u64, function: &Generated) -> String {
    let Generated { globals, body, .. } = function;
    format!(
        "{globals}define amdgpu_kernel void @f{seed}(ptr addrspace(4) %in, ptr addrspace(1) %out) \
         \"amdgpu-flat-work-group-size\"=\"1,64\" {{\nentry:\n%lane = call i32 @llvm.amdgcn.workitem.id.x()\n{body}\n}}\n"
    )
}

/// The outputs of all functions on the host, one after the other.
fn run_natively(directory: &Path, functions: &[Generated]) -> Vec<u8> {
    let mut text = String::new();
    for (index, Generated { globals, body, .. }) in functions.iter().enumerate() {
        text += &format!("{globals}define void @f{index}(ptr %in, ptr %out, i32 %lane) {{\nentry:\n{body}\n}}\n");
    }
    let table: Vec<_> = (0..functions.len()).map(|index| format!("ptr @f{index}")).collect();
    text += &format!("@functions = constant [{} x ptr] [{}]\n", table.len(), table.join(", "));
    let for_gpus =
        [", addrspace(5)", " addrspace(1)", " addrspace(3)", " addrspace(4)", " addrspace(5)", " syncscope(\"agent\")"];
    let text = for_gpus.into_iter().fold(text, |text, words| text.replace(words, ""));
    let inputs: Vec<u8> = functions.iter().flat_map(|function| &function.input).copied().collect();
    for (name, contents) in
        [("host.ll", text.as_bytes()), ("driver.c", include_bytes!("driver.c")), ("inputs", &inputs)]
    {
        std::fs::write(directory.join(name), contents).unwrap();
    }
    output(directory, "llc-22", &["-O0", "-relocation-model=pic", "-filetype=obj", "host.ll"]);
    let sizes = [format!("-DINPUT_SIZE={}", INPUT_ROWS * ROW), format!("-DOUTPUT_SIZE={}", OUTPUT_ROWS * ROW)];
    output(directory, "cc", &[&sizes[0], &sizes[1], "driver.c", "host.o", "-lm", "-o", "host"]);
    output(directory, directory.join("host").to_str().unwrap(), &["inputs"])
}

/// The first cell of an active lane in which two outputs differ.
fn difference(function: &Generated, exec: u64, host: &[u8], gpu: &[u8]) -> Option<String> {
    let cells =
        function.output_sizes.iter().enumerate().flat_map(|(row, &size)| (0..64).map(move |lane| (row, lane, size)));
    cells.filter(|(_, lane, _)| exec >> lane & 1 != 0).find_map(|(row, lane, size)| {
        let cell = |bytes: &[u8], row, size| {
            bytes[row * ROW + lane * CELL..][..size].iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>()
        };
        let at = row * ROW + lane * CELL;
        (host[at..at + size] != gpu[at..at + size]).then(|| {
            let inputs = (0..INPUT_ROWS).map(|row| cell(&function.input, row, CELL).trim_start_matches('0').to_owned());
            let (host, gpu, inputs) =
                (cell(host, row, size), cell(gpu, row, size), inputs.collect::<Vec<_>>().join(","));
            format!("output {row} of lane {lane} is {gpu}, not {host}, for the inputs {inputs}")
        })
    })
}

/// One mismatch for each function that has any.
fn mismatches(seeds: Range<u64>, targets: &[String]) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let functions: Vec<_> = seeds.clone().map(generate).collect();
    let expected = run_natively(directory.path(), &functions);
    let kernels: Vec<_> = seeds.clone().zip(&functions).map(|(seed, function)| kernel(seed, function)).collect();
    std::fs::write(directory.path().join("gpu.ll"), kernels.concat()).unwrap();
    let module = Arc::new(gcn_tv_ir::Module::parse(&kernels.concat()).unwrap());
    let execs = seeds.clone().map(|seed| if seed % 4 == 0 { Random(seed).bits() | 1 << 9 } else { u64::MAX });
    let mut inputs: Vec<_> =
        execs.zip(&functions).map(|(exec, function)| kernels::launch(exec, &function.input)).collect();

    let (mut found, mut failed) = (Vec::new(), BTreeSet::new());
    for (name, stage) in targets.iter().flat_map(|name| STAGES.map(|stage| (name, stage))) {
        let target = target(name);
        let compiled = kernels::compile(directory.path(), "gpu.ll", target, stage, &["-disable-promote-alloca-to-lds"]);
        assert_eq!(compiled.len(), functions.len());
        for (index, (code, host)) in compiled.iter().zip(expected.chunks(OUTPUT_ROWS * ROW)).enumerate() {
            // Without 16-bit instructions llc does not round between operations: ci/crashers/half-sum-is-not-rounded.
            if !target.has(gcn_tv_mir::Feature::Insts16Bit) && kernels[index].contains("half") {
                continue;
            }
            let (input, size) = (&mut inputs[index], host.len());
            let exec = input.exec & u64::MAX >> (64 - target.wave_size());
            let mut runs = vec![(format!("after {stage}"), kernels::run(code, input, size))];
            for reading in READINGS.into_iter().filter(|_| stage == STAGES[0]) {
                runs.push((format!("as IR, {reading:?}"), kernels::run_ir(&module, code, reading, input, size)));
            }
            let differs = |(what, gpu): (String, Result<Vec<u8>, _>)| {
                Some((what, gpu.map_or_else(Some, |gpu| difference(&functions[index], exec, host, &gpu))?))
            };
            if let Some((what, difference)) = runs.into_iter().find_map(differs)
                && failed.insert(index)
            {
                let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.ll", code.name));
                std::fs::write(&kept, &kernels[index]).unwrap();
                found.push(format!("{} on {name} {what}: {difference}", kept.display()));
            }
        }
    }
    found
}

#[test]
fn generated_functions_agree_with_the_host() {
    let (first, count) = (setting("GCN_TV_HOST_FIRST", 0), setting("GCN_TV_HOST_FUNCTIONS", 40));
    let targets = kernels::targets("gfx700 gfx803 gfx942 gfx1030+wavefrontsize64 gfx1201 gfx1250");
    let starts = (first..first + count).step_by(BATCH as usize);
    let batches = starts.map(|start| mismatches(start..(start + BATCH).min(first + count), &targets));
    let found = batches.flatten().inspect(|mismatch| println!("{mismatch}")).count();
    println!("{count} functions on {}: {found} mismatches", targets.join(" "));
    assert_eq!(found, 0);
}
