//! What the fuzz targets share.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Starts the target again without libFuzzer's entropic schedule, unless the command line asks for it.
///
/// That schedule searches all rare features for each new one. A random function has thousands, so at first the search
/// takes several times as long as the test. libFuzzer takes its flags only from the command line.
pub fn use_plain_schedule() {
    if !env::args_os().any(|argument| argument.as_encoded_bytes().starts_with(b"-entropic=")) {
        let program = env::current_exe().expect("the target is a file");
        let error = Command::new(program).arg("-entropic=0").args(env::args_os().skip(1)).exec();
        panic!("the target cannot start itself: {error}");
    }
}
