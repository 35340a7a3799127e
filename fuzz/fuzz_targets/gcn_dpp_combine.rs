#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gcn_tv::campaign::targets::optimizer("gcn-dpp-combine", bytes));
