#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gcn_tv::campaign::targets::late_delivery(bytes));
