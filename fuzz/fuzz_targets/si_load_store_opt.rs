#![no_main]

libfuzzer_sys::fuzz_target!(init: gcn_tv_fuzz::use_plain_schedule(), |bytes: &[u8]| {
    gcn_tv::campaign::targets::optimizer("si-load-store-opt", bytes)
});
