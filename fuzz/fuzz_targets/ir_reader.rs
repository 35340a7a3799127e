#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gcn_tv_ir::fuzz(bytes));
